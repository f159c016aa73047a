"""How far this machine's precision moves the default model from float32 on the CPU: python -m benchmarks.precision

On a GPU the photos pass many times, with four shards in flight, so a result that went to another image would show.
"""

import os
from concurrent.futures import ThreadPoolExecutor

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
    embedder = Embedder(build(model.backbone), device, torch.get_num_threads())
    passes = 1 if device.type == "cpu" else 200
    orders = [np.random.default_rng(seed).permutation(len(images)) for seed in range(passes)]
    with ThreadPoolExecutor(4) as shards:
        ours = np.concatenate(list(shards.map(lambda order: embedder.embed_stored(images.take(order))[0], orders)))
    os.environ["SENTIBANK_PRECISION"] = "float32"
    exact = Embedder(build(model.backbone), torch.device("cpu"), os.cpu_count() or 1).embed_stored(images)[0]
    exact = exact[np.concatenate(orders)]
    cosines = (ours * exact).sum(axis=1)
    gaps = np.abs(np.subtract(*(model.head.predict(rows)[1]["sentiment"].to_numpy() for rows in (ours, exact))))
    print(f"Cosine: mean {cosines.mean():.5f}, least {cosines.min():.5f}")
    print(f"Difference in sentiment: mean {gaps.mean():.4f}, most {gaps.max():.4f}")
