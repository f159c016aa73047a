"""The number format that a network runs in."""

import os

import torch

from sentibank.errors import UsageError


def best_dtype(device: torch.device | str) -> torch.dtype:
    """Half precision where the hardware has it, else float32. `SENTIBANK_PRECISION` overrides the choice."""
    if chosen := os.environ.get("SENTIBANK_PRECISION"):
        if chosen not in ("float32", "bfloat16", "float16"):
            raise UsageError(f"SENTIBANK_PRECISION is {chosen!r}; use float32, bfloat16 or float16.")
        return getattr(torch, chosen)
    if torch.device(device).type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
