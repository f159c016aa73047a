"""Every image's score for a query, a shard at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from sentibank.models.model import Model
from sentibank.saliency.localise import CORNERS, region_embeddings
from sentibank.search.queries import Query


def rank(lake: Lake, model: Model, query: Query) -> Iterator[pa.Table]:
    """`image_id`, `score` and a null `region` for each scored shard."""
    scores, target = schemas.of_model("scores", model.id), query.target
    names = pa.array([anp.name for anp in model.head.anps])
    for shard, rows in lake.scan(schemas.of_model("features", model.id), ["image_id", "embedding"], lake.names(scores)):
        if not len(rows):
            continue
        embeddings = schemas.to_matrix(rows["embedding"])
        if isinstance(target, int):
            tops = lake.read(scores, shard, ["image_id", "top_anps", "top_probs"])
            kept = pc.index_in(tops["image_id"], rows["image_id"]).to_numpy()  # `forget` reaches `scores` first.
            likeliest = pc.index_in(pc.list_element(tops["top_anps"], 0), names).to_numpy()
            odds = _odds(model, embeddings[kept], target, likeliest)
            yield _table(tops, odds * pc.list_element(tops["top_probs"], 0).to_numpy())
        else:
            yield _table(rows, _cosines(embeddings, target))


def rank_regions(lake: Lake, model: Model, query: Query) -> Iterator[pa.Table]:
    """The same for every salient region, with its corners."""
    for rows, embeddings in region_embeddings(lake, model):
        target = query.target
        scores = (
            model.head.predict(embeddings)[0][:, target] if isinstance(target, int) else _cosines(embeddings, target)
        )
        yield _table(rows, scores, schemas.to_vectors(np.column_stack([rows[corner] for corner in CORNERS])))


def _cosines(embeddings: np.ndarray, target: np.ndarray) -> np.ndarray:
    return embeddings @ target / (np.linalg.norm(embeddings, axis=1) * np.linalg.norm(target))


def _odds(model: Model, embeddings: np.ndarray, anp: int, others: np.ndarray) -> np.ndarray:
    """Two logits give one pair's odds against another, so the wide `anp` column is never read."""
    weight, bias = model.head.tensors["anp.weight"], model.head.tensors["anp.bias"]
    return np.exp(np.vecdot(embeddings, weight[anp] - weight[others]) + bias[anp] - bias[others])


def _table(rows: pa.Table, scores: np.ndarray, regions: pa.Array | None = None) -> pa.Table:
    regions = pa.nulls(len(rows), pa.list_(pa.float32())) if regions is None else regions
    return pa.table({"image_id": rows["image_id"], "score": scores.astype(np.float32), "region": regions})
