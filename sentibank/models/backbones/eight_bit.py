"""Linear layers in int8 for x86 CPUs, with a fixed range for each input channel (SmoothQuant, Xiao et al. 2023).

Fixed ranges let one oneDNN call do the product, the bias and the activation. A range for each token would need six
more passes over the values.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.models.backbones.dense import TYPICAL_ROWS, Dense, can_pack


class EightBit(nn.Module):
    def __init__(self, layer: Dense, ranges: Tensor, output: torch.dtype = torch.float32) -> None:
        """`ranges` is (3, inputs): each channel's value at level 0, its step between levels, and its mean."""
        super().__init__()
        low, step, mean = ranges
        self._gain, self._offset = 1 / step, 0.5 - low / step  # The half makes truncation round.
        largest = 127 if torch.cpu._is_vnni_supported() else 63  # Older instructions saturate with eight bits.
        weight = layer.weight * step
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        whole = weight.div_(self._scales[:, None]).round_()
        # The mean input gives the exact output, whatever rounding did to the weights.
        self._bias = F.linear(mean, layer.weight, layer.bias) - self._scales * (whole @ ((mean - low) / step))
        self._weight = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), [TYPICAL_ROWS, layer.in_features])
        self._zeros = torch.zeros(layer.out_features, dtype=torch.long)
        self._output: tuple[object, ...] = (1.0, 0, output, *(("gelu", [], "none") if layer.gelu else ("none", [], "")))

    def forward(self, values: Tensor) -> Tensor:
        levels = torch.addcmul(self._offset, values, self._gain).clamp_(0, 255)
        levels = levels.to(torch.int16).to(torch.uint8)  # The direct cast isn't vectorised.
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._weight, self._scales, self._zeros, self._bias, *self._output
        )


def quantise(network: nn.Module, ranges: Mapping[str, Tensor], dtype: torch.dtype) -> None:
    """Replace each `Dense` that `ranges` names, where the CPU allows. Attention runs in `dtype`."""
    for name in ranges if can_pack() else ():
        if isinstance(layer := network.get_submodule(name), Dense):
            network.set_submodule(name, EightBit(layer, ranges[name], dtype if "qkv" in name else torch.float32))
