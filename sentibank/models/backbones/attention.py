"""Attention, by whichever kernel is the quicker on the device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """From (n, heads, tokens, head width) to (n, tokens, width)."""
    if query.is_cpu and query.dtype == torch.bfloat16:  # Here the fused kernel takes twice as long.
        logits = query.contiguous().mul(query.shape[-1] ** -0.5) @ key.contiguous().mT
        mixed = (logits if bias is None else logits.add_(bias)).softmax(-1) @ value.contiguous()
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, bias)
    return mixed.transpose(1, 2).flatten(2)
