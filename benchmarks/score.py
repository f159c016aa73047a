"""`score` beside its peers and the bare model: python -m benchmarks.score [--gpu] [--kind camera]

On a GPU, `taskset -c 0-3` before the command gives the figures for four cores.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow.dataset as ds

from benchmarks import corpus
from benchmarks.measure import PEERS, ROOT, SENTIBANK, Cost, compare, measure, scratch
from sentibank.images.decode import BadImage
from sentibank.images.examine import examine
from sentibank.ingest.plan import MAX_BATCH_ROWS
from sentibank.ingest.worker import publish
from sentibank.lake.lake import Lake
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.model import Model

SCORERS = [sys.executable, "-m", "benchmarks.peers.scorers"]
PEER_NAMES = {"stock_ray": "Stock Ray Data recipe", "data_loader": "PyTorch DataLoader", "daft": "Daft"}


def build_lake(folder: Path, kind: str, count: int, random_weights: bool) -> None:
    """Shards as ingest would cut them, written directly, since a GPU host may have no DuckDB."""
    with writing(folder, "benchmark", create=True) as lake:
        size = min(max(count // 8, 64), MAX_BATCH_ROWS)
        for start in range(0, count, size):
            images = []
            for number in range(start, min(start + size, count)):
                with suppress(BadImage):
                    images.append(examine(corpus.image(kind, number)))
            publish(lake, images, [])
        if random_weights:
            from safetensors.torch import save

            from sentibank.models.backbones.siglip import Siglip

            weights = save({name: tensor.normal_(0, 0.02) for name, tensor in Siglip().state_dict().items()})
            default = registry.built_in("default")
            registry.save(
                lake, Model("random", registry.with_own_weights(default.backbone, weights), default.head), weights
            )


def ours(lakes: dict[int, Path], options: list[str], count: int) -> Cost:
    cost = measure([*SENTIBANK, "score", "--lake", lakes[count], *options])
    assert Lake(lakes[count]).count("scores") == Lake(lakes[count]).count("images")
    for table in ("features", "scores"):
        shutil.rmtree(lakes[count] / table)
    return cost


def peer(lakes: dict[int, Path], name: str, environment: dict[str, str], count: int) -> Cost:
    with scratch() as out:
        cost = measure([*SCORERS, name, lakes[count], out], environment)
        assert ds.dataset(list(map(str, out.glob("scores-*")))).count_rows() == Lake(lakes[count]).count("images")
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--images", type=int, help="default: 2,000, or 150,000 with --gpu")
    parser.add_argument("--kind", choices=corpus.KINDS, default="flickr")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEER_NAMES, default=list(PEER_NAMES))
    parser.add_argument("--random-weights", action="store_true", help="for a host that can't reach the model hub")
    given = parser.parse_args()
    few, many = (4096 if given.gpu else 10), given.images or (150_000 if given.gpu else 2000)
    environment = {
        "BENCHMARK_DEVICE": "cuda" if given.gpu else "cpu",
        "PYTHONPATH": f"{ROOT}:{':'.join(sys.path)}:{PEERS / 'daft'}",
    }
    with scratch() as folder:
        lakes = {count: folder / str(count) for count in (few, many)}
        for count, lake in lakes.items():
            build_lake(lake, given.kind, count, given.random_weights)
        options = [
            "--model",
            "random" if given.random_weights else "default",
            *(["--compile"] if given.gpu else ["--gpus", "0"]),
        ]
        contenders = {"sentibank score": partial(ours, lakes, options)}
        if not given.gpu and not given.random_weights:
            contenders["sentibank score --model fast"] = partial(ours, lakes, ["--model", "fast", "--gpus", "0"])
        contenders |= {PEER_NAMES[name]: partial(peer, lakes, name, environment) for name in given.peers}
        compare(contenders, few, many, given.repeats)
    subprocess.run([*SCORERS, "bare"], env=os.environ | environment, check=True)


if __name__ == "__main__":
    main()
