"""Localised concepts: an image's salient regions are ranked beside the whole, from their stored embeddings."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sentibank.errors import UsageError
from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.model import Model

CORNERS = ("x0", "y0", "x1", "y1")


def region_embeddings(lake: Lake, model: Model) -> Iterator[tuple[pa.Table, np.ndarray]]:
    """Each shard's regions and their embeddings, by whichever model with this backbone has found the most."""
    tables = [
        schemas.of_model("regions", other) for other in (model.id, *registry.sharing_backbone(lake, model.backbone))
    ]
    table = max(tables, key=lambda table: len(lake.names(table)))
    if not lake.names(table):
        raise UsageError(f"--regions needs regions. Run `sentibank saliency --model {model.name}` first.")
    found = lake.scan(table, ["image_id", *CORNERS, "embedding"])
    return ((rows, schemas.to_matrix(rows["embedding"])) for _, rows in found if len(rows))
