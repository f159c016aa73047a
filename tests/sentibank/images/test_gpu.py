"""The GPU path's logic, with torchvision's CPU decoder standing in for nvJPEG."""

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from sentibank.images import gpu
from sentibank.images.examine import examine
from sentibank.images.preprocess import pixels
from sentibank.lake import schemas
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
