"""The GPU path's logic, with torchvision's CPU decoder standing in for nvJPEG."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image

from sentibank.images import gpu
from sentibank.images.examine import examine
from sentibank.images.preprocess import pixels
from sentibank.lake import schemas
from sentibank.models.backbones.base import Backbone
from sentibank.models.embedder import Embedder
from tests.support import PHOTOS
from tests.support.pictures import encoded, picture, turned


def test_every_row_gets_its_own_pixels_by_one_decoder_or_the_other(monkeypatch):
    photo = Image.open(PHOTOS[2])
    files = [b"", *(path.read_bytes() for path in PHOTOS), *(turned(photo, turn) for turn in range(1, 9))]
    files += [encoded(photo, "PNG"), encoded(photo.convert("CMYK")), encoded(picture(5), progressive=True)]
    rows = [examine(data or files[1])._asdict() for data in files]
    rows[-3]["format"] = "JPEG"  # So that the batch decoder is given a file that it rejects.
    images, files = pa.RecordBatch.from_pylist(rows, schemas.IMAGES).slice(1), files[1:]
    monkeypatch.setattr(gpu, "_PIXELS_PER_CALL", 1_000_000)
    fell_back = []

    def on_cpu(numbers):
        fell_back.extend(numbers)
        return (pixels(files[number], 224) for number in numbers)

    result = gpu.batch_pixels(images, 224, torch.device("cpu"), on_cpu).numpy().astype(int)
    assert fell_back == [len(files) - 3, len(files) - 2]
    assert np.abs(result - np.stack([pixels(data, 224) for data in files])).max() <= 2


class Thumbnail(Backbone):
    """Its embedding is the picture itself."""

    size, width = 32, 3 * 32 * 32

    def forward(self, batch):
        return batch.float().flatten(1)


NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_CUDA)])
def test_with_four_shards_in_flight_no_image_gets_anothers_result(device):
    files = [encoded(picture(n, (96 + n % 3, 64)), "JPEG" if n % 7 else "PNG", subsampling=0) for n in range(200)]
    images = pa.RecordBatch.from_pylist([examine(data)._asdict() for data in files], schemas.IMAGES)
    expected = np.stack([pixels(data, Thumbnail.size).ravel() for data in files])
    embedder = Embedder(Thumbnail(), torch.device(device), threads=2)
    embedder._batched = True
    orders = [np.random.default_rng(seed).permutation(len(files)) for seed in range(16)]
    with ThreadPoolExecutor(4) as shards:
        found = shards.map(lambda order: embedder.embed_stored(images.take(order))[0], orders)
        for order, embeddings in zip(orders, found, strict=True):
            assert np.abs(embeddings - expected[order]).mean(axis=1).max() < 3
