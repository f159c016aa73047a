"""How well the detector finds salient objects, how often it boxes nothing in particular, and what it costs.

    python -m benchmarks.saliency_boxes [DATA] [--device cuda]

The even rows of `ecssd` and `scenes` chose the detector's constants, and the odd rows are held out.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torchvision.ops import box_iou

from sentibank.images.decode import decode
from sentibank.images.preprocess import squash
from sentibank.models import backbones
from sentibank.models.model import BackboneSpec
from sentibank.models.precision import best_dtype
from sentibank.models.weights import SIGLIP2
from sentibank.saliency.detector import Detector
from sentibank.saliency.spec import Box

CENTRE = Box(0.15, 0.15, 0.85, 0.85, 1.0)
HALVES = {"tuning half": slice(0, None, 2), "held-out half": slice(1, None, 2), "all": slice(None)}


def read_set(folder: Path) -> list[tuple[Image.Image, dict[str, str]]]:
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        return [(decode((folder / row["file"]).read_bytes()), row) for row in csv.DictReader(file)]


def detect(detector: Detector, images: list[Image.Image]) -> list[list[Box]]:
    return detector.detect(torch.from_numpy(np.stack([squash(image, detector.size) for image in images])))


def overlaps(box: Box, truth: torch.Tensor) -> torch.Tensor:
    return box_iou(torch.tensor([box[:4]]), truth)[0]


def hit_rate(found: list[list[Box]], truths: list[torch.Tensor]) -> float:
    """The share of images whose top box has an IoU of 0.5 or more with a true one. No box is a miss."""
    pairs = zip(found, truths, strict=True)
    return sum(bool(boxes) and bool(overlaps(boxes[0], truth).max() >= 0.5) for boxes, truth in pairs) / len(found)


def average_precision(found: list[list[Box]], truths: list[torch.Tensor], least_iou: float) -> float:
    """The area under the interpolated precision-recall curve. A true box can be claimed once."""
    ranked = sorted(((box, n) for n, boxes in enumerate(found) for box in boxes), key=lambda pair: -pair[0].confidence)
    unclaimed = [torch.ones(len(truth)) for truth in truths]
    correct = np.zeros(len(ranked), dtype=bool)
    for rank, (box, n) in enumerate(ranked):
        iou, match = (overlaps(box, truths[n]) * unclaimed[n]).max(dim=0)
        if iou >= least_iou:
            correct[rank], unclaimed[n][match] = True, 0
    precision = correct.cumsum() / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][correct].sum() / sum(map(len, truths)))


def flat_images() -> list[Image.Image]:
    colours = ("black", "white", "grey", "silver", "red", "green", "navy", "yellow", "pink", "skyblue")
    return [Image.new("RGB", (400, 300), colour) for colour in colours]


def textures(each: int = 6, side: int = 384) -> Iterator[Image.Image]:
    """Gradients, stripes, checks, dots, and fine and coarse noise, in random colours, angles and periods."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:side, :side]
    for _ in range(each):
        angle, period, cells = random.uniform(0, np.pi), random.uniform(12, 60), random.integers(16, 96)
        along = x * np.cos(angle) + y * np.sin(angle)
        coarse = Image.fromarray(random.random((cells, cells), dtype=np.float32)).resize((side, side))
        for pattern in (
            (along - along.min()) / np.ptp(along),
            along % period < period / 2,
            (x // period + y // period) % 2,
            np.hypot(x % period - period / 2, y % period - period / 2) < period / 4,
            random.random((side, side)),
            np.asarray(coarse).clip(0, 1),
        ):
            paper, ink = random.uniform(0, 255, (2, 3))
            yield Image.fromarray((paper + (ink - paper) * pattern[:, :, None]).astype(np.uint8))


def report_objects(detector: Detector, folder: Path) -> None:
    labelled = read_set(folder)
    found = detect(detector, [image for image, _ in labelled])
    truths = [torch.tensor(json.loads(row["boxes"])) / torch.tensor(image.size * 2) for image, row in labelled]
    print(f"\n{folder.name:16}images  hit rate  centre box  AP at 0.5  AP at 0.75  with a box")
    for name, half in HALVES.items():
        boxes, truth = found[half], truths[half]
        print(
            f"{name:16}{len(boxes):6}{hit_rate(boxes, truth):10.1%}{hit_rate([[CENTRE]] * len(truth), truth):12.1%}"
            f"{average_precision(boxes, truth, 0.5):11.1%}{average_precision(boxes, truth, 0.75):12.1%}"
            f"{sum(map(bool, boxes)) / len(boxes):12.1%}"
        )


def report_emptiness(detector: Detector, folder: Path) -> None:
    scenes = [(image, row["scene"]) for image, row in read_set(folder) if row["open_closed"] == "open"]
    in_scenes = detect(detector, [image for image, _ in scenes])
    found = {"flat images": detect(detector, flat_images()), "textures": detect(detector, list(textures()))}
    found |= {f"open scenes, {name}": in_scenes[half] for name, half in HALVES.items()}
    for (_, scene), boxes in zip(scenes, in_scenes, strict=True):
        found.setdefault(f"  {scene}", []).append(boxes)
    print("\nImages that get a box")
    for name, results in found.items():
        print(f"{name:28}{sum(map(bool, results)):3} of {len(results)}")


def gigaflops(run: Callable[[torch.Tensor], object], pixels: torch.Tensor) -> float:
    """Per image, with a multiply-add as two. The counter does not see inside every fused attention kernel."""
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        run(pixels)
    return counter.get_total_flops() / len(pixels) / 1e9


def milliseconds(run: Callable[[torch.Tensor], object], pixels: torch.Tensor) -> float:
    """Per image, in the quickest of five runs. `run` must wait for its device."""
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        run(pixels)
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds) / len(pixels)


@torch.no_grad()
def report_cost(detector: Detector) -> None:
    backbone = backbones.build(BackboneSpec(kind="siglip", published=SIGLIP2)).requires_grad_(False)
    count = 256 if detector.device.type == "cuda" else 8
    ours, theirs = (torch.randint(256, (count, 3, n, n), dtype=torch.uint8) for n in (detector.size, backbone.size))
    with mock.patch("sentibank.saliency.dinov2.can_pack", return_value=False):  # The counter can't see packed layers.
        work = gigaflops(Detector(detector.device).detect, ours[:1]), gigaflops(backbone, theirs[:1])
    backbone.for_inference(detector.device)
    wait = milliseconds(detector.detect, ours), milliseconds(lambda x: backbone(x.to(detector.device)).cpu(), theirs)
    print(f"\n{'Cost per image':16}detector  backbone  ratio")
    for name, (detection, scoring) in {"GFLOPs": work, "ms": wait}.items():
        print(f"{name:16}{detection:8.1f}{scoring:10.1f}{detection / scoring:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="holds ecssd and scenes")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    detector = Detector(arguments.device)
    print(f"On {detector.device}, {best_dtype(detector.device)}, {torch.get_num_threads()} thread(s)")
    report_objects(detector, arguments.data / "ecssd")
    report_emptiness(detector, arguments.data / "scenes")
    report_cost(detector)


if __name__ == "__main__":
    main()
