"""How far this machine's precision moves the default model from float32 on the CPU: python -m benchmarks.precision"""

import os

import numpy as np
import pyarrow as pa
import torch

from benchmarks import corpus
from sentibank.images.examine import examine
from sentibank.lake import schemas
from sentibank.models import registry
from sentibank.models.backbones import build
from sentibank.models.embedder import Embedder, choose_device
from sentibank.models.precision import best_dtype

if __name__ == "__main__":
    model, device = registry.built_in("default"), choose_device()
    images = pa.RecordBatch.from_pylist(
        [examine(corpus.image("flickr", n))._asdict() for n in range(200)], schemas.IMAGES
    )
    print(f"{best_dtype(device)} on {device}, with that device's decoder, on {len(images)} photos")
    ours = Embedder(build(model.backbone), device, torch.get_num_threads()).embed_stored(images)[0]
    os.environ["SENTIBANK_PRECISION"] = "float32"
    exact = Embedder(build(model.backbone), torch.device("cpu"), os.cpu_count() or 1).embed_stored(images)[0]
    cosines = (ours * exact).sum(axis=1)
    gaps = np.abs(np.subtract(*(model.head.predict(rows)[1]["sentiment"].to_numpy() for rows in (ours, exact))))
    print(f"Cosine: mean {cosines.mean():.5f}, least {cosines.min():.5f}")
    print(f"Difference in sentiment: mean {gaps.mean():.4f}, most {gaps.max():.4f}")
