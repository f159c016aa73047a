"""Writes the `fast` model's int8 ranges and its shift: python -m sentibank.models.calibration PHOTO..."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from sentibank.images.decode import decode
from sentibank.images.preprocess import squash
from sentibank.models.backbones import build
from sentibank.models.backbones.dense import Dense
from sentibank.models.backbones.eight_bit import EightBit
from sentibank.models.backbones.siglip import calibration_file
from sentibank.models.registry import BUILT_IN

_HEADROOM = 1.15
_EVENNESS = 0.75
"""At 1 each channel's step would suit its own range, and the weights would bear all the unevenness."""
_GELU_FLOOR = -0.17
_MOST_ERROR = 0.05
"""A layer whose outputs for unseen pictures are further off stays in floating point. A few huge tokens do that."""


@torch.no_grad()
def calibrate(photos: Sequence[Image.Image]) -> dict[str, Tensor]:
    fast = BUILT_IN["fast"]
    network = build(fast.model_copy(update={"options": fast.options | {"calibration": None}}))
    layers = {name: layer for name, layer in network.named_modules() if isinstance(layer, Dense) and "blocks" in name}
    seen: dict[Dense, Tensor] = {}
    for layer in layers.values():
        layer.register_forward_pre_hook(lambda layer, given: seen.update({layer: given[0].flatten(0, 1)}))
    pixels = torch.from_numpy(np.stack([squash(picture, network.size) for picture in _varied(photos)]))
    found = {"shift": (build(BUILT_IN["default"])(pixels) - network(pixels)).mean(0)}
    for name, layer in layers.items():
        values, after_gelu = seen.pop(layer), name.endswith("mlp.1")
        measured, unseen = values.tensor_split([3 * len(values) // 4])
        if (error := _error(layer, _ranges(measured, after_gelu), unseen)) <= _MOST_ERROR:
            found[name] = _ranges(values, after_gelu)
        print(f"{name}: {error:.1%}{'' if name in found else ', left out'}")
    return found


def _varied(photos: Sequence[Image.Image]) -> Iterator[Image.Image]:
    """The photos, and what else people post: grey pictures, close-ups, captions, text and plain colour."""
    random = np.random.default_rng(0)
    for number, photo in enumerate(photos):
        close = ImageOps.fit(photo, (224, 224), bleed=0.25)
        paper, ink = ("white", "black") if number % 2 else (tuple(random.integers(256, size=3).tolist()), "white")
        page = Image.new("RGB", close.size, paper)
        for picture in (captioned := ImageOps.mirror(close), page):
            lines = "\n".join(["So happy today", "Never give up!", "BREAKING NEWS", "i miss you"][number % 4 :] * 3)
            ImageDraw.Draw(picture).text((8, 8), lines, ink, font_size=12 + 2 * number)
        yield from (photo, close.convert("L").convert("RGB"), captioned, page)
    yield from (Image.new("RGB", (8, 8), colour) for colour in ("white", "black"))


def _ranges(values: Tensor, after_gelu: bool) -> Tensor:
    low, high = values.amin(0), values.amax(0)
    span = _HEADROOM * (high.clamp(min=1) - _GELU_FLOOR if after_gelu else high - low)
    step = span**_EVENNESS * span.max() ** (1 - _EVENNESS) / 255
    start = -(-_GELU_FLOOR / step).ceil() * step if after_gelu else (low + high - 255 * step) / 2  # 0 stays exact.
    return torch.stack([start, step, values.mean(0)])


def _error(layer: Dense, ranges: Tensor, values: Tensor) -> float:
    exact = F.linear(values, layer.weight, layer.bias)
    exact = F.gelu(exact) if layer.gelu else exact
    misses = (EightBit(layer, ranges)(values) - exact).norm(dim=1)
    return float((misses / (exact - exact.median(0).values).norm(dim=1)).mean())


if __name__ == "__main__":
    pictures = [decode(Path(path).read_bytes()) for path in sys.argv[1:]]
    save_file(calibrate(pictures), calibration_file(BUILT_IN["fast"].options["calibration"]))
