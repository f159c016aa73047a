"""Each recipe's loss, summed over the examples."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sentibank.training.recipes import Recipe

LOGITS_PER_MARGIN = 4.0
"""An SVM's margins, which lie near -1 and 1, are stretched by this before the softmax."""


def summed_loss(recipe: Recipe, logits: Tensor, labels: Tensor) -> Tensor:
    if recipe.loss == "softmax":
        return F.cross_entropy(logits, labels, reduction="sum", label_smoothing=recipe.label_smoothing)
    signs = torch.full_like(logits, -1).scatter_(1, labels[:, None], 1)  # One against all, with the squared hinge.
    return F.relu(1 - signs * logits / LOGITS_PER_MARGIN).square().sum()
