"""DINOv2's forward pass, straight from its checkpoint.

The detector needs the last keys and one row of each late attention matrix. `transformers` gives the rows only by
building every matrix in full, and the keys only through module names that are not part of its interface.
"""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from sentibank.models.backbones.attention import attend
from sentibank.models.backbones.dense import Packed, can_pack

_MEAN = (0.485, 0.456, 0.406)
_STD = (0.229, 0.224, 0.225)


class Patches(NamedTuple):
    """What the network makes of each patch of a square grid, row by row, in float32."""

    tokens: Tensor
    """(n, patches, width): the output of the last layer."""
    keys: Tensor
    """(n, patches, width): the attention keys of the last layer."""
    attention: Tensor
    """(n, patches): the class token's attention logits, averaged over heads and the last layers."""


class Dinov2:
    """The network for one input size, on one device."""

    def __init__(self, folder: Path, size: int, device: torch.device, dtype: torch.dtype) -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self._depth, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._patch, self._epsilon = config["patch_size"], config["layer_norm_eps"]
        weights = load_file(folder / "model.safetensors")
        positions = _resized(weights.pop("embeddings.position_embeddings"), size // self._patch)
        self._positions = positions.to(device, dtype)
        self._weights = {name: value.to(device, dtype) for name, value in weights.items()}
        self._mean, self._std = 255 * torch.tensor([_MEAN, _STD], device=device)[:, :, None, None]
        linear = [
            name.removesuffix(".weight") for name, value in weights.items() if "encoder" in name and value.ndim == 2
        ]
        self._packed = {
            name: Packed(*self._pair(name), dtype) for name in linear if device.type == "cpu" and can_pack()
        }

    def patches(self, pixels: Tensor, attention_layers: int) -> Patches:
        """Describe uint8 images of shape (n, 3, size, size) that are already on the device."""
        x = self._embed(pixels)
        logits = []
        for index in range(self._depth):
            x, queries, keys = self._layer(x, f"encoder.layer.{index}")
            if index >= self._depth - attention_layers:
                logits.append(queries[:, :, :1].float() @ keys[:, :, 1:].float().mT / keys.shape[-1] ** 0.5)
        return Patches(
            tokens=self._norm(x[:, 1:], "layernorm").float(),
            keys=keys[:, :, 1:].transpose(1, 2).flatten(2).float(),
            attention=torch.cat(logits, dim=2).mean(dim=(1, 2)),
        )

    def _embed(self, pixels: Tensor) -> Tensor:
        x = ((pixels - self._mean) / self._std).to(self._positions.dtype)
        x = F.conv2d(x, *self._pair("embeddings.patch_embeddings.projection"), stride=self._patch).flatten(2).mT
        return torch.cat([self._weights["embeddings.cls_token"].expand(len(x), -1, -1), x], dim=1) + self._positions

    def _layer(self, x: Tensor, name: str) -> tuple[Tensor, Tensor, Tensor]:
        """The layer's output, with its queries and keys as (n, heads, tokens, head width)."""
        normed = self._norm(x, f"{name}.norm1")
        queries, keys, values = (
            self._linear(normed, f"{name}.attention.attention.{part}").unflatten(2, (self._heads, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = attend(queries, keys, values)
        x = x + self._linear(mixed, f"{name}.attention.output.dense") * self._weights[f"{name}.layer_scale1.lambda1"]
        hidden = F.gelu(self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = x + self._linear(hidden, f"{name}.mlp.fc2") * self._weights[f"{name}.layer_scale2.lambda1"]
        return x, queries, keys

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return self._packed[name](x) if self._packed else F.linear(x, *self._pair(name))

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._pair(name), eps=self._epsilon)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def _resized(positions: Tensor, side: int) -> Tensor:
    """The position embeddings for a grid of `side` by `side`. The first is the class token's."""
    trained_side = round((positions.shape[1] - 1) ** 0.5)
    grid = positions[:, 1:].mT.unflatten(2, (trained_side, trained_side))
    grid = F.interpolate(grid, size=(side, side), mode="bicubic")
    return torch.cat([positions[:, :1], grid.flatten(2).mT], dim=1)
