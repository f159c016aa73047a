"""A recipe's speed, beside the stock Ray Train recipe and the bare training step.

    python -m benchmarks.train [--recipe finetune] [--images 20000] [--steps 400] [--batch-size 256]

It uses one GPU if there is one, and the CPU otherwise. All three start from random weights, which cost the same as
pretrained ones. The first quarter of each run is left out as warm-up.
"""

import argparse
import io
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from benchmarks import corpus
from benchmarks.measure import scratch
from pipelines.cluster import Cluster
from pipelines.train import place, read_ahead
from sentibank.lake.lake import LakeWriter
from sentibank.lake.writing import writing
from sentibank.models import backbones
from sentibank.models.model import BackboneSpec
from sentibank.ontology.anps import make_anp
from sentibank.training import examples
from sentibank.training.inputs import as_tensors
from sentibank.training.loop import Trainer
from sentibank.training.plan import Plan, Start
from sentibank.training.recipes import RECIPES

CLASSES, PAPER_IMAGES, SHARD = 2089, 250_000 * 256, 512
BACKBONES = {
    "deepsentibank": BackboneSpec(kind="caffenet", options={"lrn": "paper"}),
    "finetune": BackboneSpec(kind="timm", options={"name": "vit_base_patch16_siglip_224.v2_webli", "size": 224}),
}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fill(lake: LakeWriter, count: int) -> list[str]:
    """Shards of Flickr photos, as ingest would leave them."""
    ids = [f"{number:064x}" for number in range(count)]
    for start in range(0, count, SHARD):
        files = [corpus.image("flickr", number) for number in range(start, min(start + SHARD, count))]
        headers = [Image.open(io.BytesIO(data)) for data in files]
        columns = {"image_id": ids[start : start + SHARD], "bytes": pa.array(files, pa.large_binary())}
        columns |= {name: [getattr(one, name) for one in headers] for name in ("format", "mode", "width", "height")}
        lake.write("images", f"{start:09}", pa.table(columns | {"orientation": [1] * len(files)}))
    return ids


def steady_rate(steps: Iterable[object], plan: Plan) -> float:
    """Images a second, while something takes the plan's steps."""
    marks = {}
    for step, _ in enumerate(steps, 1):
        if step in (plan.steps // 4, plan.steps):
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            marks[step] = time.perf_counter()
    return (plan.steps - plan.steps // 4) * plan.recipe.batch_size / (marks[plan.steps] - marks[plan.steps // 4])


def ours(config: dict[str, Any]) -> float:
    lake, plan, pool = config["lake"], config["plan"], config["pool"]
    torch.set_num_threads(pool.threads)
    trainer = Trainer(lake, plan, DEVICE)
    batches = as_tensors(read_ahead(pool.slots, trainer.feed, lake, 0, plan.steps), trainer.network.size, DEVICE)
    return steady_rate((trainer.learn(*batch) for batch in batches), plan)


def bare(config: dict[str, Any]) -> float:
    plan = config["plan"]
    torch.set_num_threads(config["pool"].threads)
    trainer, size = Trainer(config["lake"], plan, DEVICE), plan.recipe.batch_size
    pixels = torch.randint(256, (size, 3, trainer.network.size, trainer.network.size), dtype=torch.uint8, device=DEVICE)
    return steady_rate((trainer.learn(pixels, torch.arange(size, device=DEVICE)) for _ in range(plan.steps)), plan)


def pillow_row(row: dict[str, Any], crop: int) -> dict[str, Any]:
    from torchvision import transforms

    steps = [transforms.Resize((256, 256)), transforms.RandomCrop(crop), transforms.RandomHorizontalFlip()]
    image = transforms.Compose([*steps, transforms.ToTensor()])(Image.open(io.BytesIO(row["bytes"])).convert("RGB"))
    return {"image": image.numpy(), "label": int(row["image_id"], 16) % CLASSES}


def stock(config: dict[str, Any]) -> float:
    """As in Ray Train's guides: Pillow in a Ray Data map, and a dataset shard. It has mixed precision too."""
    import ray.train

    plan, backbone = config["plan"], backbones.build(config["plan"].backbone)
    torch.set_num_threads(config["pool"].threads)
    backbone.mean = torch.zeros(1)  # The map has cropped and scaled the pixels already.
    network = torch.nn.Sequential(backbone, torch.nn.Linear(backbone.width, CLASSES)).to(DEVICE)
    kind = torch.optim.AdamW if plan.recipe.optimizer == "adamw" else partial(torch.optim.SGD, momentum=0.9)
    optimizer = kind(network.parameters(), 0.001, weight_decay=plan.recipe.weight_decay)

    def steps() -> Iterator[None]:
        shard = ray.train.get_dataset_shard("train")
        while True:
            for batch in shard.iter_torch_batches(
                batch_size=plan.recipe.batch_size, drop_last=True, prefetch_batches=4
            ):
                with torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda"):
                    loss = torch.nn.functional.cross_entropy(network(batch["image"]), batch["label"])
                optimizer.zero_grad()
                loss.backward()
                yield optimizer.step()

    return steady_rate(islice(steps(), plan.steps), plan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--images", 20_000), ("--steps", 400), ("--batch-size", 256)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--recipe", choices=BACKBONES, default="deepsentibank")
    options = parser.parse_args()
    changes = {"steps": options.steps, "epochs": None, "batch_size": options.batch_size}
    recipe = RECIPES[options.recipe].model_copy(update=changes)
    with scratch() as folder, writing(folder / "lake", "benchmark", create=True) as lake, Cluster() as cluster:
        ray = cluster.start()
        from ray.train import RunConfig, ScalingConfig
        from ray.train.torch import TorchTrainer

        stored = examples.of_images(lake, fill(lake, options.images), np.arange(options.images) % CLASSES)
        anps = tuple(make_anp(f"class_{number}", 0.0) for number in range(CLASSES))
        plan = Plan("benchmark", recipe, BACKBONES[options.recipe], anps, Start(), stored, stored[:0], "")
        config = {"lake": lake, "plan": plan, "pool": place(cluster, recipe, 1)}
        files = ray.data.read_parquet(f"{lake.url}/images").select_columns(["image_id", "bytes"])
        contenders = {"Ours": ours, "Stock Ray Train recipe": stock, "The bare step": bare}
        print(f"On {torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'the CPU'}\n")
        print("| | Images/s | Hours for the paper's 250,000 steps |\n|---|---|---|")
        for name, loop in contenders.items():
            trainer = TorchTrainer(
                loop,
                train_loop_config=config,
                datasets={"train": files.map(pillow_row, fn_args=[227 if recipe.trains == "caffenet" else 224])}
                if loop is stock
                else None,
                scaling_config=ScalingConfig(num_workers=1, use_gpu=DEVICE.type == "cuda"),
                run_config=RunConfig(loop.__name__, str(folder / "ray")),
            )
            rate = trainer.fit().return_value
            print(f"| {name} | {rate:,.1f} | {PAPER_IMAGES / rate / 3600:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
