"""From patch features to saliency maps: the heavy maths of detection, batched on the features' device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from sentibank.saliency.dinov2 import Patches
from sentibank.saliency.spec import DetectorSpec

_TINY = 1e-6
_NEIGHBOURHOOD = 2.5
"""The radius, in patches, within which an object's edge is compared with what lies outside it."""


class Maps(NamedTuple):
    """Four maps of shape (n, side, side). Likeness is the cosine of two patches' tokens."""

    saliency: Tensor
    """About 0 on the background and 1 on the foreground."""
    border_likeness: Tensor
    """To the border patches that are most like this one."""
    outside_likeness: Tensor
    """Summed over the background patches nearby."""
    outside_count: Tensor
    """How many those are."""


def saliency_maps(pixels: Tensor, patches: Patches, spec: DetectorSpec) -> Maps:
    side = math.isqrt(patches.attention.shape[1])
    steps = torch.arange(side, dtype=torch.float32, device=patches.attention.device)
    places = torch.cartesian_prod(steps, steps)
    inset = torch.minimum(places, side - 1 - places).amin(dim=1)
    border = inset.argsort(stable=True)[: 4 * (side - 1)]

    seed = _standardised(patches.attention) + spec.centre_weight * _standardised(inset)
    spread = _spread(seed, patches, spec)
    # Without a floor, the widest gap is often between the sky and the ground, not between the ground and the object.
    floor = spread[:, border].quantile(spec.background_quantile, dim=1, keepdim=True)
    saliency = _two_levels(torch.maximum(spread, floor))

    # On a plain backdrop the tokens around an object describe the object, so there the pixels overrule them.
    backdrop, ink = _backdrop(pixels, side, border, spec)
    saliency = saliency.masked_fill(backdrop, 0)
    likeness = _cosines(patches.tokens) * (1 - ink[:, :, None] * backdrop[:, None, :])

    nearby = (torch.cdist(places, places) < _NEIGHBOURHOOD).float()
    outside = (saliency <= spec.cut).float()
    border_likeness = likeness[:, :, border].topk(spec.border_matches).values.mean(dim=2)
    outside_likeness = ((likeness * nearby) @ outside[:, :, None]).squeeze(2)
    flat = (saliency, border_likeness, outside_likeness, outside @ nearby)
    return Maps(*(values.unflatten(1, (side, side)) for values in flat))


def _spread(seed: Tensor, patches: Patches, spec: DetectorSpec) -> Tensor:
    """Average the seed over patches that look alike, so that a whole object shares what its best part earned."""
    tokens, keys = (values - values.mean(dim=1, keepdim=True) for values in (patches.tokens, patches.keys))
    walk = ((_cosines(tokens) + _cosines(keys)) / (2 * spec.temperature)).softmax(dim=2)
    spread = seed[:, :, None]
    for _ in range(spec.steps):
        spread = walk @ spread
    return spread.squeeze(2)


def _backdrop(pixels: Tensor, side: int, border: Tensor, spec: DetectorSpec) -> tuple[Tensor, Tensor]:
    """Which patches are plain backdrop, if the image has one, and how unlike its colour each is, from 0 to 1."""
    patch = pixels.shape[-1] // side
    cut_up = pixels.unflatten(3, (side, patch)).unflatten(2, (side, patch)).transpose(3, 4).flatten(4).flatten(2, 3)
    darkest, lightest = cut_up.amin(dim=3).float(), cut_up.amax(dim=3).float()
    colour = ((darkest + lightest) / 2)[:, :, border].quantile(0.5, dim=2, keepdim=True)
    distance = torch.maximum(lightest - colour, colour - darkest).amax(dim=1)
    plain = distance <= spec.backdrop_tolerance
    has_backdrop = plain[:, border].float().mean(dim=1, keepdim=True) >= spec.backdrop_share
    return plain & has_backdrop, (distance / spec.ink_levels).clamp(max=1)


def _two_levels(values: Tensor) -> Tensor:
    """Split each row in two by Otsu's rule, and rescale it so that the two means are 0 and 1."""
    total = values.shape[1]
    sums = values.sort(dim=1).values.cumsum(dim=1)
    below = torch.arange(1, total, device=values.device)
    low, high = sums[:, :-1] / below, (sums[:, -1:] - sums[:, :-1]) / (total - below)
    best = (below * (total - below) * (high - low) ** 2).argmax(dim=1, keepdim=True)
    low, high = low.gather(1, best), high.gather(1, best)
    return (values - low) / (high - low).clamp(min=_TINY)


def _cosines(vectors: Tensor) -> Tensor:
    unit = F.normalize(vectors, dim=2)
    return unit @ unit.mT


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean(dim=-1, keepdim=True)) / (values.std(dim=-1, keepdim=True) + _TINY)
