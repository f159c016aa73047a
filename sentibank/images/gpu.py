"""`preprocess.pixels` for a batch on a GPU: nvJPEG decodes plain JPEGs, and the CPU decoder takes the rest."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch.nn import functional as F
from torchvision.io import decode_jpeg

_PIXELS_PER_CALL = 1 << 27
"""Bounds the GPU memory of one decoder call, and of its float copy, to about 2 GB."""
_LONGEST_SIDE = 16_384
"""CUDA's antialiased resize runs out of shared memory on a long enough panorama."""

_UPRIGHT: dict[int, Callable[[torch.Tensor], torch.Tensor]] = {
    1: lambda pixels: pixels,
    2: lambda pixels: pixels.flip(-1),
    3: lambda pixels: pixels.flip(-1, -2),
    4: lambda pixels: pixels.flip(-2),
    5: lambda pixels: pixels.mT,
    6: lambda pixels: pixels.mT.flip(-1),
    7: lambda pixels: pixels.mT.flip(-1, -2),
    8: lambda pixels: pixels.mT.flip(-2),
}

warnings.filterwarnings("ignore", "The given (buffer|NumPy array) is not writable")  # The decoder only reads.


def batch_pixels(
    images: pa.RecordBatch, size: int, device: torch.device, on_cpu: Callable[[Sequence[int]], Iterator[np.ndarray]]
) -> torch.Tensor:
    """Rows of `images` as (n, 3, size, size) uint8 on `device`. `on_cpu` decodes the rows that it is sent."""
    facts = images.select(["format", "mode", "width", "height", "orientation"]).to_pylist()
    files = _views(images["bytes"])
    result = torch.empty((len(images), 3, size, size), dtype=torch.uint8, device=device)
    left = set(range(len(images)))
    for rows in _calls(facts):
        alike: defaultdict[tuple[Any, ...], dict[int, torch.Tensor]] = defaultdict(dict)
        for row, picture in _decode({row: files[row] for row in rows}, device).items():
            alike[picture.shape, facts[row]["orientation"]][row] = picture
        for (_, orientation), pictures in alike.items():
            small = F.interpolate(
                torch.stack(list(pictures.values())).float(), (size, size), mode="bilinear", antialias=True
            )
            result[list(pictures)] = _UPRIGHT[orientation](small.round_().to(torch.uint8))
            left -= pictures.keys()
    if left:
        result[sorted(left)] = torch.from_numpy(np.stack(list(on_cpu(sorted(left))))).to(device)
    return result


def _views(column: pa.Array) -> list[torch.Tensor]:
    """Each file as a tensor over Arrow's own buffer."""
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
    return list(torch.from_numpy(np.frombuffer(data, np.uint8))[ends[0] : ends[-1]].split(np.diff(ends).tolist()))


def _calls(facts: list[dict[str, Any]]) -> Iterator[list[int]]:
    rows: list[int] = []
    total = 0
    for row, image in enumerate(facts):
        area = image["width"] * image["height"]
        fits = area <= _PIXELS_PER_CALL and max(image["width"], image["height"]) <= _LONGEST_SIDE
        if image["format"] == "JPEG" and image["mode"] in ("RGB", "L") and fits:
            if total + area > _PIXELS_PER_CALL:
                yield rows
                rows, total = [], 0
            rows.append(row)
            total += area
    if rows:
        yield rows


def _decode(files: dict[int, torch.Tensor], device: torch.device) -> dict[int, torch.Tensor]:
    """One rejected file fails a whole call without naming itself, so a failed call is halved until it is alone."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()  # nvJPEG may overwrite memory that queued kernels still read.
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return dict(zip(files, decode_jpeg(list(files.values()), mode="RGB", device=device), strict=True))
    except RuntimeError:
        if len(files) == 1:
            return {}
    items = list(files.items())
    return _decode(dict(items[: len(items) // 2]), device) | _decode(dict(items[len(items) // 2 :]), device)
