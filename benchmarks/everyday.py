"""What a user waits for most often: python -m benchmarks.everyday [LAKE]

LAKE is a million-row lake from `synthetic_lake.py`. The run adds a thousand images to it.
"""

import shutil
import statistics
import sys
import time
import uuid
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.measure import ROOT, SENTIBANK, measure, scratch
from benchmarks.score import build_lake
from sentibank.lake.lake import Lake
from sentibank.models import registry


def show(title: str, *command: object, repeats: int = 1) -> float:
    costs = [measure([*SENTIBANK, *command]) for _ in range(repeats)]
    wall = statistics.median(cost.wall for cost in costs)
    print(f"{title}: {wall:.1f} s", flush=True)
    return wall


def small(folder: Path) -> None:
    photos, lake = sorted((ROOT / "examples" / "photos").iterdir())[:10], folder / "small"
    for number in range(3):
        show("A first result on ten images", "run", *photos, "--lake", folder / f"first{number}")
    shutil.move(folder / "first0", lake)
    show("The same with nothing to do", "run", *photos, "--lake", lake, repeats=3)
    for command in (
        ["query", "FROM results"],
        ["status"],
        ["verify"],
        ["search", "tabby_cat"],
        ["report", folder / "r.html"],
    ):
        show(f"{command[0]} on ten", *command, "--lake", lake, repeats=3)


def night(folder: Path, large: str) -> None:
    """Ingest and grouping, and then a `score` with nothing to do, which is all of scoring but the model's own time."""
    (new := folder / "new").mkdir()
    for number in range(1000):
        (new / f"{number}.jpg").write_bytes(corpus.image("flickr", number) + uuid.uuid4().bytes)
    for title, lake in (("an empty lake", folder / "empty"), (f"a lake of {Lake(large).count('images'):,}", large)):
        show(f"Ingest of 1,000 images into {title}", "ingest", new, "--lake", lake)
        show("  scoring them", "score", "--lake", lake)
        show("  score with nothing to do", "score", "--lake", lake)


def new_head(folder: Path, large: str, shards: int = 200) -> None:
    """The default ontology in reverse, over a part of the large lake."""
    source, lake = Lake(large), folder / "part"
    for table in ("images", f"features/model={source.current_model}", f"scores/model={source.current_model}"):
        (lake / table).mkdir(parents=True)
        for name in source.names("images")[:shards]:
            (lake / table / f"{name}.parquet").symlink_to(Path(source.url, table, f"{name}.parquet"))
    shutil.copytree(Path(large, "models"), lake / "models")
    shutil.copy(Path(large, "lake.json"), lake)
    (ontology := folder / "reversed.txt").write_text(
        "\n".join(anp.name for anp in reversed(registry.load(source).head.anps))
    )
    count = Lake(lake).count("images")
    seconds = show(f"A new head over {count:,} embeddings", "score", "--lake", lake, "--ontology", ontology)
    print(f"  {count / seconds:,.0f} images/s")


def saliency(folder: Path, count: int = 600) -> None:
    """The stage beside its own networks, on as many boxes as it found."""
    import torch

    from sentibank.models.backbones import build
    from sentibank.models.embedder import Embedder
    from sentibank.saliency.detector import Detector

    build_lake(lake := folder / "saliency", "flickr", count, random_weights=False)
    measure([*SENTIBANK, "score", "--lake", lake])
    whole = show(f"saliency on {count} images", "saliency", "--lake", lake)
    crops, sample = Lake(lake).count("regions") / count, 64
    embedder = Embedder(build(registry.BUILT_IN["default"]), torch.device("cpu"), torch.get_num_threads())
    detector, noise = Detector("cpu"), np.random.default_rng(0).integers(0, 256, (sample, 3, 336, 336), np.uint8)
    start = time.perf_counter()
    list(embedder.pool.map(detector.detect, torch.from_numpy(noise).split(1)))
    embedder.embed_pixels(noise[np.arange(round(sample * crops)) % sample, :, :224, :224])
    bare = (time.perf_counter() - start) / sample * count
    print(f"  its bare networks, with {crops:.2f} crops an image: {bare:.1f} s, so {bare / whole:.0%} with start-up")


if __name__ == "__main__":
    with scratch() as scratch_folder:
        small(scratch_folder)
        saliency(scratch_folder)
        for large_lake in sys.argv[1:2]:
            new_head(scratch_folder, large_lake)
            night(scratch_folder, large_lake)
