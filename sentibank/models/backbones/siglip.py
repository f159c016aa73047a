"""SigLIP 2's image tower, read straight from the published checkpoint.

Importing transformers would cost every worker several seconds, and its layers can neither merge tokens nor use packed
CPU kernels. A test holds this module to the same output.
"""

from itertools import product
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.models.backbones.attention import attend
from sentibank.models.backbones.base import Backbone
from sentibank.models.backbones.dense import Dense, freeze_for_cpu
from sentibank.models.backbones.eight_bit import quantise
from sentibank.models.backbones.merging import merge_tokens
from sentibank.models.model import BackboneSpec
from sentibank.models.precision import best_dtype
from sentibank.models.weights import fetch

WIDTH, DEPTH, HEADS, PATCH, GRID = 768, 12, 12, 16, 14


def _heads(tokens: Tensor, parts: int) -> tuple[Tensor, ...]:
    """(n, tokens, parts x width) as `parts` tensors of (n, heads, tokens, width / heads)."""
    return tokens.unflatten(-1, (parts, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()


def _attend(query: Tensor, key: Tensor, value: Tensor, counts: Tensor | None) -> Tensor:
    """`counts` is how many patches each token stands for, once tokens have been merged."""
    return attend(query, key, value, None if counts is None else counts.log().mT[:, None].to(query.dtype))


def layer_norm() -> nn.LayerNorm:
    return nn.LayerNorm(WIDTH, eps=1e-6)


def _mlp() -> nn.Sequential:
    return nn.Sequential(Dense(WIDTH, 4 * WIDTH, gelu=True), Dense(4 * WIDTH, WIDTH))


class Block(nn.Module):
    def __init__(self, merged: int) -> None:
        super().__init__()
        self.merged = merged
        self.norm1, self.qkv, self.out = layer_norm(), Dense(WIDTH, 3 * WIDTH), Dense(WIDTH, WIDTH)
        self.norm2, self.mlp = layer_norm(), _mlp()

    def forward(self, tokens: Tensor, counts: Tensor | None) -> tuple[Tensor, Tensor | None]:
        query, key, value = _heads(self.qkv(self.norm1(tokens)), 3)
        tokens = tokens + self.out(_attend(query, key, value, counts))
        if self.merged:
            tokens, counts = merge_tokens(tokens, counts, self.merged)
        return tokens + self.mlp(self.norm2(tokens)), counts


class _Pool(nn.Module):
    """One learnt query attends to every token."""

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.empty(1, 1, WIDTH))
        self.query, self.key_value, self.out = Dense(WIDTH, WIDTH), Dense(WIDTH, 2 * WIDTH), Dense(WIDTH, WIDTH)
        self.norm, self.mlp = layer_norm(), _mlp()

    def forward(self, tokens: Tensor, counts: Tensor | None) -> Tensor:
        (query,) = _heads(self.query(self.probe).expand(len(tokens), -1, -1), 1)
        key, value = _heads(self.key_value(tokens), 2)
        pooled = self.out(_attend(query, key, value, counts)).to(tokens.dtype)
        return (pooled + self.mlp(self.norm(pooled)))[:, 0]


class Siglip(Backbone):
    """Its embeddings have unit length. `merged` is how many tokens each layer merges away, and `calibration` names a
    file with the ranges of the layers that multiply in int8 on a CPU, and the `shift` that undoes merging's bias.
    """

    size, width = PATCH * GRID, WIDTH

    def __init__(self, merged: list[int] | None = None, calibration: str | None = None) -> None:
        super().__init__()
        self._ranges = load_file(calibration_file(calibration)) if calibration else {}
        self.shift = nn.Buffer(self._ranges.pop("shift"), persistent=False) if calibration else None
        self.patches = Dense(3 * PATCH * PATCH, WIDTH)
        self.positions = nn.Parameter(torch.empty(GRID * GRID, WIDTH))
        self.blocks = nn.ModuleList(Block(count) for count in merged or [0] * DEPTH)
        self.norm, self.pool = layer_norm(), _Pool()

    def forward(self, pixels: Tensor) -> Tensor:
        patches = pixels.reshape(-1, 3, GRID, PATCH, GRID, PATCH).permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
        tokens, counts = self.patches((patches / 127.5 - 1).to(self.positions.dtype)) + self.positions, None
        for block in self.blocks:
            tokens, counts = block(tokens, counts)
        embeddings = F.normalize(self.pool(self.norm(tokens), counts).float())
        return embeddings if self.shift is None else F.normalize(embeddings + self.shift)

    def for_inference(self, device: torch.device) -> Self:
        super().for_inference(device)
        if device.type == "cpu":
            quantise(self, self._ranges, best_dtype(device))
            freeze_for_cpu(self, best_dtype(device))
        return self


def calibration_file(name: str) -> Path:
    """A model's id holds only the name, so a released file stays as it is, and a new one gets a new name."""
    return Path(__file__).parents[1] / "default" / f"{name}.safetensors"


def build(spec: BackboneSpec) -> Siglip:
    with torch.device("meta"):
        network = Siglip(**spec.options)
    if spec.published is not None:
        with safe_open(fetch(spec.published) / "model.safetensors", "pt") as checkpoint:
            network.load_state_dict(_image_state(checkpoint), assign=True)
    return network


def block_state(checkpoint: Any, tower: str) -> dict[str, Tensor]:
    """The layers of the checkpoint's `vision_model` or `text_model`, under the names of `blocks`."""
    names = {"norm1": ["layer_norm1"], "qkv": [f"self_attn.{letter}_proj" for letter in "qkv"]}
    names |= {"out": ["self_attn.out_proj"], "norm2": ["layer_norm2"], "mlp.0": ["mlp.fc1"], "mlp.1": ["mlp.fc2"]}
    state = {}
    for n, (new, old), part in product(range(DEPTH), names.items(), ("weight", "bias")):
        pieces = [checkpoint.get_tensor(f"{tower}.encoder.layers.{n}.{name}.{part}") for name in old]
        state[f"blocks.{n}.{new}.{part}"] = torch.cat(pieces) if len(pieces) > 1 else pieces[0]
    return state


def _image_state(checkpoint: Any) -> dict[str, Tensor]:
    def get(name: str) -> Tensor:
        return checkpoint.get_tensor(f"vision_model.{name}")

    same = {"norm": "post_layernorm", "pool.out": "head.attention.out_proj", "pool.norm": "head.layernorm"}
    same |= {"pool.mlp.0": "head.mlp.fc1", "pool.mlp.1": "head.mlp.fc2", "patches": "embeddings.patch_embedding"}
    state = block_state(checkpoint, "vision_model")
    state |= {"positions": get("embeddings.position_embedding.weight"), "pool.probe": get("head.probe")}
    for part in ("weight", "bias"):
        state |= {f"{new}.{part}": get(f"{old}.{part}") for new, old in same.items()}
        query, key_value = get(f"head.attention.in_proj_{part}").split([WIDTH, 2 * WIDTH])
        state |= {f"pool.query.{part}": query.clone(), f"pool.key_value.{part}": key_value.clone()}
    return state | {"patches.weight": state["patches.weight"].flatten(1)}
