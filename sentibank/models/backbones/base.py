"""What scoring and training need from a backbone."""

from typing import Self

import torch
from torch import nn

from sentibank.models.precision import best_dtype


class Backbone(nn.Module):
    """Maps uint8 RGB pixels of shape (n, 3, size, size) to float32 embeddings of shape (n, width).

    Any crop and normalisation happen inside `forward`.
    """

    size: int
    width: int

    def for_inference(self, device: torch.device) -> Self:
        """Freeze the network in its quickest form for `device`. It can't be trained or saved afterwards."""
        self.eval().requires_grad_(False)
        return self.to(device, best_dtype(device)) if device.type == "cuda" else self
