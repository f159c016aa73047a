"""One shard of `images` to its file in `regions`: find the boxes, then score each crop as a whole image is scored."""

import json
from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from sentibank.errors import UsageError
from sentibank.images.decode import decode
from sentibank.images.preprocess import squash
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models.model import Model
from sentibank.saliency.spec import SPEC, Box, DetectorSpec

if TYPE_CHECKING:
    from sentibank.models.embedder import Embedder
    from sentibank.saliency.detector import Detector

_LONGEST_SIDE = 1344
"""Crops are cut from a picture no larger than this, which bounds the memory of a batch."""


def pinned_detector(lake: LakeWriter, model_id: str, redo: bool = False) -> DetectorSpec:
    """The detector whose boxes this model's `regions` hold. Only `redo` changes it, and it empties the table first."""
    key = f"models/{model_id}/detector.json"
    if redo or lake.store.stat(key) is None:
        for old in lake.keys(schemas.of_model("regions", model_id)):
            lake.delete(old)
        lake.put(key, SPEC.model_dump_json(indent=2).encode())
    pinned = json.loads(lake.store.read(key))
    if (pinned["version"], pinned["preprocess_version"]) != (SPEC.version, SPEC.preprocess_version):
        raise UsageError(
            "This lake's regions come from another release's detector. `sentibank saliency --redo` replaces them."
        )
    return DetectorSpec(**pinned)


def backlog(lake: Lake, model_id: str) -> list[str]:
    """Scored shards with no regions yet."""
    done = set(lake.names(schemas.of_model("regions", model_id)))
    scored = set(lake.names(schemas.of_model("scores", model_id)))
    return [shard for shard in lake.names("images") if shard in scored and shard not in done]


def find_regions(
    lake: LakeWriter,
    model: Model,
    shard: str,
    detector: "Detector",
    embedder: "Embedder",
    advance: Callable[[int], None],
) -> int:
    """Images that scoring set aside are left out, so every file here has been decoded whole before."""
    scored = lake.read(schemas.of_model("scores", model.id), shard, ["image_id"])["image_id"].combine_chunks()
    parts = []
    for images in lake.open("images", shard).iter_batches(128, columns=["image_id", "bytes"], use_threads=False):
        if len(images := images.filter(pc.is_in(images["image_id"], scored))):
            parts.append(_regions_of(images, model, detector, embedder))
            advance(len(images))
    regions = pa.concat_tables([schemas.REGIONS.empty_table(), *parts])
    lake.write(schemas.of_model("regions", model.id), shard, regions)
    return len(regions)


def _regions_of(images: pa.RecordBatch, model: Model, detector: "Detector", embedder: "Embedder") -> pa.Table:
    import torch

    def read(data: pa.Scalar) -> tuple[Image.Image, torch.Tensor]:
        picture = decode(data.as_py(), at_least=2 * detector.size)
        pixels = torch.from_numpy(np.array(squash(picture, detector.size), order="C"))[None]
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return picture, pixels

    pictures, pixels = zip(*embedder.pool.map(read, images["bytes"]), strict=True)
    if detector.device.type == "cuda":
        boxes = detector.detect(torch.cat(pixels))
    else:
        boxes = list(chain.from_iterable(embedder.pool.map(detector.detect, pixels)))
    found = [(row, rank, box) for row, own in enumerate(boxes) for rank, box in enumerate(own, 1)]
    if not found:
        return schemas.REGIONS.empty_table()
    crops = embedder.pool.map(lambda item: squash(crop(pictures[item[0]], item[2]), embedder.size), found)
    embeddings = embedder.embed_pixels(np.stack(list(crops)))
    rows, ranks, corners = zip(*found, strict=True)
    columns = model.head.predict(embeddings)[1] | dict(zip(Box._fields, zip(*corners, strict=True), strict=True))
    columns |= {"image_id": images["image_id"].take(rows), "rank": ranks, "embedding": schemas.to_vectors(embeddings)}
    return pa.table({name: columns[name] for name in schemas.REGIONS.names}, schema=schemas.REGIONS)


def crop(picture: Image.Image, box: Box) -> Image.Image:
    """At least one pixel, however small the picture."""
    left, top = int(box.x0 * picture.width), int(box.y0 * picture.height)
    right, bottom = round(box.x1 * picture.width), round(box.y1 * picture.height)
    return picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
