"""A linear layer that can be frozen into oneDNN's packed form, which is about twice as quick on x86 CPUs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TYPICAL_ROWS = 196


class Dense(nn.Linear):
    def __init__(self, inputs: int, outputs: int, gelu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.gelu = gelu
        self._packed: Tensor | None = None

    def pack(self, dtype: torch.dtype) -> None:
        """From now on, multiply in `dtype` with the activation fused, using the operators behind torch.compile."""
        if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
            self.to(dtype)
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, _TYPICAL_ROWS)
            del self.weight

    def forward(self, values: Tensor) -> Tensor:
        if self._packed is None:
            values = super().forward(values)
            return F.gelu(values, approximate="tanh") if self.gelu else values
        activation = ("gelu", (), "tanh") if self.gelu else ("none", (), "")
        return torch.ops.mkldnn._linear_pointwise(values.to(self._packed.dtype), self._packed, self.bias, *activation)
