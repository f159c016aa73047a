"""A first result, the Python API and saliency, on real photos: python -m benchmarks.everyday"""

import shutil
import statistics
import sys
import time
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


def python_api(folder: Path) -> None:
    script = "import sys, pathlib, sentibank; sentibank.load_model().predict(pathlib.Path(sys.argv[1]).iterdir())"
    for kind, count in (("flickr", 10), ("flickr", 500), ("camera", 200)):
        corpus.write(images := folder / f"{kind}{count}", kind, count)
        print(f"predict on {count} {kind} images: {measure([sys.executable, '-c', script, images]).wall:.1f} s")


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
        python_api(scratch_folder)
        saliency(scratch_folder)
