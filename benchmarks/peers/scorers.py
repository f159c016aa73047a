"""Other ways to score a lake's images into the same two tables: python -m benchmarks.peers.scorers PEER LAKE

Each runs transformers' SigLIP 2 in the precision that we use, and our head. Random weights time the same.
"""

import io
import os
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from sentibank.lake import schemas
from sentibank.models.text_head import default_head

CORES = len(os.sched_getaffinity(0))
GPU = os.environ.get("BENCHMARK_DEVICE") == "cuda"
BATCH = 256 if GPU else 16


def load_network(dtype: object = None) -> object:
    import torch
    from transformers import SiglipVisionConfig, SiglipVisionModel

    from sentibank.models.precision import best_dtype

    with torch.device(device := "cuda" if GPU else "cpu"):
        return SiglipVisionModel(SiglipVisionConfig()).eval().to(dtype or best_dtype(device))


def pixels(data: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (448, 448))
    return np.asarray(image.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)).transpose(2, 0, 1).copy()


class Scorer:
    def __init__(self, out: str) -> None:
        import torch

        torch.set_num_threads(CORES)
        self.network, self.head, self.out = load_network(), default_head(), Path(out)

    def score(self, ids: list[str], batch: object) -> None:
        import torch

        with torch.inference_mode():
            batch = torch.as_tensor(batch).to(self.network.device, non_blocking=True)
            batch = batch if batch.is_floating_point() else batch / 127.5 - 1
            output = self.network(batch.to(self.network.dtype)).pooler_output
            embeddings = torch.nn.functional.normalize(output.float()).cpu().numpy()
        anp, columns = self.head.predict(embeddings)
        name = uuid.uuid4().hex
        features = pa.table([ids, schemas.to_vectors(anp), schemas.to_vectors(embeddings)], schema=schemas.FEATURES)
        pq.write_table(features, self.out / f"features-{name}.parquet", compression="none", use_dictionary=False)
        pq.write_table(pa.table({"image_id": ids} | columns), self.out / f"scores-{name}.parquet")

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        self.score(list(batch["image_id"]), np.array(batch["pixels"]))
        return {"image_id": batch["image_id"]}


def stock_ray(lake: str, out: str) -> None:
    """Ray's image-classification recipe: Pillow in `map`, float32 pixels through the object store, an actor pool."""
    from pipelines.cluster import Cluster, Resources

    with Cluster(Resources(cpus=CORES + 1)) as cluster:
        ray = cluster.start()
        rows = ray.data.read_parquet(f"{lake}/images").select_columns(["image_id", "bytes"])
        rows = rows.map(
            lambda row: {"image_id": row["image_id"], "pixels": pixels(row["bytes"]).astype("f4") / 127.5 - 1}
        )
        pool = ray.data.ActorPoolStrategy(size=1)
        rows.map_batches(
            Scorer, fn_constructor_args=[out], batch_size=BATCH, compute=pool, num_gpus=int(GPU)
        ).materialize()


def data_loader(lake: str, out: str) -> None:
    import torch

    class Images(torch.utils.data.IterableDataset):
        def __iter__(self) -> object:
            worker = torch.utils.data.get_worker_info()
            for path in sorted(Path(lake, "images").iterdir())[worker.id :: worker.num_workers]:
                for rows in pq.ParquetFile(path).iter_batches(BATCH, columns=["image_id", "bytes"]):
                    yield from ((row["image_id"], pixels(row["bytes"])) for row in rows.to_pylist())

    scorer = Scorer(out)
    for ids, batch in torch.utils.data.DataLoader(Images(), BATCH, num_workers=CORES, pin_memory=GPU):
        scorer.score(list(ids), batch)


def daft_frame(lake: str, out: str) -> None:
    import daft
    from daft.functions import decode_image, resize

    @daft.cls(gpus=int(GPU), max_concurrency=1)
    class Model:
        def __init__(self) -> None:
            self.scorer = Scorer(out)

        @daft.method.batch(return_dtype=daft.DataType.string(), batch_size=BATCH)
        def score(self, ids: daft.Series, images: daft.Series) -> daft.Series:
            self.scorer.score(ids.to_pylist(), np.stack(images.to_pylist()).transpose(0, 3, 1, 2).copy())
            return ids

    rows = daft.read_parquet(f"{lake}/images/*.parquet").select("image_id", "bytes")
    images = resize(decode_image(rows["bytes"], mode="RGB"), 224, 224)
    rows.select(Model().score(rows["image_id"], images)).collect()


def bare(seconds: float = 8) -> None:
    """The networks alone, on pixels that are already on the device."""
    import torch

    from sentibank.models.backbones.siglip import Siglip
    from sentibank.models.embedder import Embedder

    def rate(step: object, count: int) -> float:
        step()
        start, done = time.perf_counter(), 0
        while time.perf_counter() < start + seconds:
            step()
            done += count
        return done / (time.perf_counter() - start)

    device = torch.device("cuda" if GPU else "cpu")
    batch = torch.randint(0, 256, (BATCH, 3, 224, 224), dtype=torch.uint8)
    with torch.inference_mode():
        for network in [torch.compile(load_network())] if GPU else [load_network(torch.float32), load_network()]:
            ready = (batch / 127.5 - 1).to(device, network.dtype)
            speed = rate(lambda network=network, ready=ready: network(ready).pooler_output.cpu(), BATCH)
            print(f"Bare model, transformers, {network.dtype}: {speed:,.1f} images/s")
    if not GPU:
        ours = Siglip()
        ours.positions.data.normal_(), ours.pool.probe.data.normal_()
        embedder, many = Embedder(ours, device, CORES), batch.repeat(4, 1, 1, 1).numpy()
        print(f"Bare model, ours: {rate(lambda: embedder.embed_pixels(many), len(many)):,.1f} images/s")


if __name__ == "__main__":
    {"stock_ray": stock_ray, "data_loader": data_loader, "daft": daft_frame, "bare": bare}[sys.argv[1]](*sys.argv[2:])
