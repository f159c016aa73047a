"""A linear layer, and its frozen forms for x86 CPUs, which call the oneDNN operators behind torch.compile."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TYPICAL_ROWS = 196


class Dense(nn.Linear):
    def __init__(self, inputs: int, outputs: int, gelu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.gelu = gelu

    def forward(self, values: Tensor) -> Tensor:
        values = super().forward(values)
        return F.gelu(values, approximate="tanh") if self.gelu else values


class Packed(nn.Module):
    """Weights laid out once for the CPU's kernels, and the activation fused. It is about twice as quick."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, gelu: bool = False) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _TYPICAL_ROWS)
        self._bias = bias.to(dtype).detach()
        self._activation = ("gelu", (), "tanh") if gelu else ("none", (), "")

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(
            values.to(self._bias.dtype), self._weight, self._bias, *self._activation
        )


class _EightBit(nn.Module):
    """int8 with a scale for each token and each output. One scale for all tokens would be ruined by a few huge ones."""

    def __init__(self, layer: Dense, dtype: torch.dtype) -> None:
        super().__init__()
        largest = 127 if torch.cpu._is_vnni_supported() else 63  # Older instructions saturate with eight bits.
        self._scales = layer.weight.abs().amax(1).clamp(min=1e-12) / largest
        weight = (layer.weight / self._scales[:, None]).round().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(weight, [_TYPICAL_ROWS, layer.in_features])
        self._zeros = torch.zeros(layer.out_features, dtype=torch.long)
        self._bias, self._gelu, self._dtype = layer.bias.detach(), layer.gelu, dtype

    def forward(self, values: Tensor) -> Tensor:
        values = values.float()
        step = torch.maximum(values.amax(-1, keepdim=True), -values.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127
        whole = (values / step).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(128)  # Adds 128.
        product = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 128, self._weight, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        values = torch.addcmul(self._bias, product, step, out=product)
        return F.gelu(values) if self._gelu else values.to(self._dtype)  # torch's exact GELU is its quicker one.


def can_pack() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def freeze_for_cpu(network: nn.Module, dtype: torch.dtype, eight_bit: bool = False) -> None:
    """Replace each `Dense` below `network`. On other CPUs they stay as they are."""
    for parent in list(network.modules()) if can_pack() else ():
        for name, layer in parent.named_children():
            if isinstance(layer, Dense):
                frozen = _EightBit(layer, dtype) if eight_bit else Packed(layer.weight, layer.bias, dtype, layer.gelu)
                setattr(parent, name, frozen)
