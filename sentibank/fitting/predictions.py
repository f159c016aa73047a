"""The `predictions` table: for every saved head, one file for each shard of `images`, from stored embeddings."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from sentibank.fitting import heads
from sentibank.fitting.heads import FittedHead
from sentibank.lake import schemas
from sentibank.lake.lake import LakeWriter
from sentibank.models import registry
from sentibank.models.model import Model


def update_all(lake: LakeWriter, embed: Callable[[Model], object]) -> None:
    """Write what is missing. `embed` scores with a head's own model, where no other shares its backbone."""
    for head in heads.stored(lake):
        if update(lake, head):
            embed(registry.load(lake, head.model_id))
            update(lake, head)


def update(lake: LakeWriter, head: FittedHead) -> list[str]:
    """Predict every shard that the head's backbone has embedded, and return those that it hasn't."""
    table = schemas.of_head(head.name)
    if not (left := set(lake.names("images")) - set(lake.names(table))):
        return []
    model = registry.load(lake, head.model_id)
    for donor in sorted(registry.sharing_backbone(lake, model.backbone), key=lambda donor: donor != model.id):
        features = schemas.of_model("features", donor)
        shards = [shard for shard in lake.names(features) if shard in left]
        for shard, rows in lake.scan(features, ["image_id", "embedding"], shards):
            lake.write(table, shard, _rows(head, model, rows) if len(rows) else schemas.PREDICTIONS.empty_table())
        left.difference_update(shards)
    return sorted(left)


def _rows(head: FittedHead, model: Model, features: pa.Table) -> pa.Table:
    outputs, count = head.predict(model, schemas.to_matrix(features["embedding"])), len(features)
    columns = {"image_id": features["image_id"], "fit_id": [head.fit_id] * count}
    columns["predicted_at"] = [schemas.now()] * count
    if len(head.classes) in (0, 2):
        columns["value"] = outputs[:, -1].astype(np.float32)
    if head.classes:
        columns["label"] = pa.array(head.classes).take(outputs.argmax(axis=1))
        columns["confidence"] = outputs.max(axis=1).astype(np.float32)
        columns |= {"classes": [head.classes] * count, "probabilities": schemas.to_vectors(outputs)}
    filled = {field.name: columns.get(field.name, pa.nulls(count, field.type)) for field in schemas.PREDICTIONS}
    return pa.table(filled, schema=schemas.PREDICTIONS)
