"""The images that a model has learnt from. Its folder keeps the start of each id, so that no evaluation uses them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models import registry
from sentibank.models.model import BackboneSpec

_FILE = "models/{}/seen.safetensors"


def record(lake: LakeWriter, model_id: str, image_ids: Iterable[str], started_from: BackboneSpec) -> None:
    """What a fine-tuned backbone has seen, every model on top of it has seen too."""
    sharing = registry.sharing_backbone(lake, started_from) if started_from.own_weights else []
    seen = np.union1d(_short(image_ids), _read(lake, sharing[:1]))  # The oldest is the one that trained it.
    lake.put(_FILE.format(model_id), safetensors.numpy.save({"ids": seen}))


def seen_by(lake: Lake, model_ids: Iterable[str]) -> set[str]:
    """The lake's images that any of the models has learnt from or was chosen on, and their near-duplicates."""
    if not len(seen := _read(lake, model_ids)):
        return set()
    groups = pa.concat_tables([schemas.GROUPS.empty_table(), *(rows for _, rows in lake.scan("groups"))])
    learnt = groups["group_id"].filter(np.isin(_short(groups["image_id"].to_pylist()), seen))
    return set(groups["image_id"].filter(pc.is_in(groups["group_id"], learnt.combine_chunks())).to_pylist())


def _read(lake: Lake, model_ids: Iterable[str]) -> np.ndarray:
    keys = filter(lake.store.stat, map(_FILE.format, model_ids))
    return np.concatenate([_short(()), *(safetensors.numpy.load(lake.store.read(key))["ids"] for key in keys)])


def _short(image_ids: Iterable[str]) -> np.ndarray:
    return np.array([int(image_id[:15], 16) for image_id in image_ids], np.int64)
