"""Token merging (Bolya et al. 2023): average the most alike tokens, so that later layers have fewer."""

import torch
from torch import Tensor


def merge_tokens(tokens: Tensor, counts: Tensor | None, merged: int) -> tuple[Tensor, Tensor]:
    """Fold `merged` of the even tokens into the nearest odd ones. Their own distance does better than their keys'.

    `counts` (n, tokens, 1) is how many patches each token stands for, and weights the average.
    """
    counts = torch.ones_like(tokens[..., :1]) if counts is None else counts
    distance, partner = torch.cdist(tokens[:, ::2].float(), tokens[:, 1::2].float()).min(-1)
    order = distance.argsort()
    going, staying = order[:, :merged], order[:, merged:]
    rows = torch.arange(len(tokens), device=tokens.device)[:, None]
    targets = partner.gather(1, going)[..., None]

    def fold(values: Tensor) -> Tensor:
        even, odd = values[:, ::2], values[:, 1::2]
        odd = odd.scatter_add(1, targets.expand(-1, -1, values.shape[-1]), even[rows, going])
        return torch.cat([even[rows, staying], odd], 1)

    new_counts = fold(counts)
    return fold(tokens * counts) / new_counts, new_counts
