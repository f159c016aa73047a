"""Random crops, flips and dropout, done for a whole batch on the network's device."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.models.backbones.caffenet import CentreCrop

_SMALLEST_AREA = 0.4
_WIDEST_RATIO = 4 / 3


class Draws:
    """Every worker draws for the whole batch and keeps its own rows, so their number changes no example's luck."""

    def __init__(self, seed: int, batch_size: int, share: range, device: torch.device) -> None:
        self._seed, self._batch_size, self._share = seed, batch_size, slice(share.start, share.stop)
        self._generator = torch.Generator(device)

    def start(self, step: int) -> None:
        self._generator.manual_seed(self._seed * 1_000_003 + step)

    def uniform(self, count: int) -> Tensor:
        """`count` numbers from 0 to 1 for each example."""
        return torch.rand(self._batch_size, count, generator=self._generator, device=self._generator.device)[
            self._share
        ]


class RandomCrop(CentreCrop):
    """The paper's: any patch, or its mirror image."""

    def __init__(self, size: int, draws: Draws) -> None:
        super().__init__(size)
        self.draws = draws

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.training:
            return super().forward(pixels)
        top, left, flip = self.draws.uniform(3).T[..., None]
        offsets, span = pixels.shape[-1] - self.size + 1, torch.arange(self.size, device=pixels.device)
        rows = (top * offsets).long() + span
        columns = (left * offsets).long() + torch.where(flip < 0.5, span.flip(0), span)
        images = torch.arange(len(pixels), device=pixels.device)
        return pixels.permute(0, 2, 3, 1)[images[:, None, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


class RandomZoom(nn.Module):
    """A patch of random size and shape, or its mirror image, stretched to the whole frame."""

    def __init__(self, draws: Draws) -> None:
        super().__init__()
        self.draws = draws

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.training:
            return pixels
        area, ratio, x, y, flip = self.draws.uniform(5).T
        side, stretch = (_SMALLEST_AREA + (1 - _SMALLEST_AREA) * area).sqrt(), _WIDEST_RATIO ** (ratio - 0.5)
        width, height, zero = (side * stretch).clamp(max=1), (side / stretch).clamp(max=1), torch.zeros_like(side)
        across = (torch.where(flip < 0.5, -width, width), zero, (2 * x - 1) * (1 - width))
        down = (zero, height, (2 * y - 1) * (1 - height))
        with torch.autocast(pixels.device.type, enabled=False):  # Half precision can't tell neighbouring pixels apart.
            grid = F.affine_grid(torch.stack([*across, *down], 1).view(-1, 2, 3), list(pixels.shape), False)
            return F.grid_sample(pixels.float(), grid, padding_mode="border", align_corners=False)


class Dropout(nn.Module):
    def __init__(self, share: float, draws: Draws) -> None:
        super().__init__()
        self.share, self.draws = share, draws

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * (self.draws.uniform(values.shape[1]) >= self.share) / (1 - self.share)
