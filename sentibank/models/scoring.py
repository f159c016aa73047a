"""Scoring one shard of `images` into files of the same name in `features` and `scores`."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import photos, schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models import registry
from sentibank.models.model import Model

if TYPE_CHECKING:
    from sentibank.models.embedder import Embedder

SET_ASIDE = "set_aside"
"""Holds, for each shard with images that passed ingest and then failed to decode, their ids and the reasons."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backlog:
    from_pixels: list[str]
    from_embeddings: dict[str, str]
    """Shards that a model with the same backbone has embedded, and that model's id."""


def backlog(lake: Lake, model: Model) -> Backlog:
    done = set(lake.names(schemas.of_model("scores", model.id)))
    done &= set(lake.names(schemas.of_model("features", model.id)))
    left = [shard for shard in lake.names("images") if shard not in done]
    donors = registry.sharing_backbone(lake, model.backbone) if left else []
    embedded = {shard: donor for donor in donors for shard in lake.names(schemas.of_model("features", donor))}
    return Backlog(
        [shard for shard in left if shard not in embedded],
        {shard: embedded[shard] for shard in left if shard in embedded},
    )


def unscored_images(lake: Lake, model_id: str | None) -> int:
    scored = set(lake.names(schemas.of_model("scores", model_id)))
    return lake.count("images", [shard for shard in lake.names("images") if shard not in scored])


def warn_of_unscored(lake: Lake, name: str | None) -> None:
    """For commands that read scores, whose results would otherwise just look empty."""
    if count := unscored_images(lake, model_id := registry.find_id(lake, name)):
        of_model, flag = (f" from {model_id}", f" --model {model_id}") if model_id else ("", "")
        log.warning(f"{count:,} of the lake's images have no score{of_model}. Run `sentibank score{flag}`.")


def score_pixels(
    lake: LakeWriter, model: Model, shard: str, embedder: "Embedder", suspect: bool, advance: Callable[[int], None]
) -> pa.Table:
    ids: list[str] = []
    set_aside: dict[str, str] = {}
    parts = [np.empty((0, embedder.width), np.float32)]
    for images in lake.open("images", shard).iter_batches(512, use_threads=False):
        embeddings, failures = embedder.embed_stored(images, suspect, advance)
        batch_ids = images["image_id"].to_pylist()
        set_aside |= {batch_ids[row]: reason for row, reason in failures.items()}
        ids += [image_id for image_id in batch_ids if image_id not in set_aside]
        parts.append(np.delete(embeddings, list(failures), axis=0))
    if set_aside:
        lake.put(f"{SET_ASIDE}/{shard}.json", json.dumps(set_aside).encode())
    return _publish(lake, model, shard, ids, np.concatenate(parts))


def score_embeddings(lake: LakeWriter, model: Model, donor: str, shard: str) -> pa.Table:
    rows = lake.read(schemas.of_model("features", donor), shard, ["image_id", "embedding"])
    width = model.head.tensors["anp.weight"].shape[1]
    return _publish(
        lake, model, shard, rows["image_id"].to_pylist(), schemas.to_matrix(rows["embedding"]).reshape(-1, width)
    )


def _publish(lake: LakeWriter, model: Model, shard: str, ids: Sequence[str], embeddings: np.ndarray) -> pa.Table:
    """`scores` goes last: its file is what marks the shard as done."""
    anp, columns = model.head.predict(embeddings)
    features = pa.table([ids, schemas.to_vectors(anp), schemas.to_vectors(embeddings)], schema=schemas.FEATURES)
    scores = pa.table(columns | {"image_id": ids, "scored_at": [schemas.now()] * len(ids)}, schema=schemas.SCORES)
    lake.write(schemas.of_model("features", model.id), shard, features)
    lake.write(schemas.of_model("scores", model.id), shard, scores)
    return scores


def set_aside_images(lake: Lake) -> dict[str, str]:
    return {
        key: reason
        for entry in lake.store.walk(SET_ASIDE)
        for key, reason in json.loads(lake.store.read(entry.key)).items()
    }


def mark_set_aside(lake: LakeWriter) -> int:
    """Make the photos of images that were set aside `unreadable`, so that no `ok` photo lacks a score."""
    if not (reasons := set_aside_images(lake)):
        return 0
    wanted = pc.field("image_id").isin(list(reasons)) & (pc.field("status") == "ok")
    count = 0
    for name, rows in lake.scan("photos"):
        if found := rows.filter(wanted).to_pylist():
            photos.upsert(
                lake, name, [row | {"status": "unreadable", "reason": reasons[row["image_id"]]} for row in found]
            )
            count += len(found)
    return count
