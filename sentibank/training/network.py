"""The network that a recipe trains, and its optimiser."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.lake.lake import Lake
from sentibank.models import backbones, registry
from sentibank.models.backbones.caffenet import CROP, DROPOUT, GAUSSIAN_STD, CaffeNet
from sentibank.training.augmentation import Draws, Dropout, RandomCrop, RandomZoom
from sentibank.training.losses import LOGITS_PER_MARGIN
from sentibank.training.plan import Plan, Start
from sentibank.training.recipes import Recipe

_BACKBONE_RATES = {"siglip": 0.005, "timm": 0.1}
"""As a share of the head's. A text-aligned transformer forgets quickly."""
_MOMENTUM = 0.9
_BETAS = (0.9, 0.95)
"""With the usual 0.999, the large first gradients would damp the steps of a short run until its end."""


class Classifier(nn.Module):
    """A linear layer written as its start, at a learnt temperature, plus a change that acts on centred embeddings."""

    def __init__(self, width: int, classes: int, start: Start, gain: float) -> None:
        super().__init__()
        self.gain = gain / start.spread
        self.change = nn.Parameter(torch.zeros(classes, width))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.centre = nn.Buffer(torch.zeros(width) if start.centre is None else torch.tensor(start.centre))
        self.start = None if start.weight is None else nn.Buffer(torch.tensor(start.weight))
        self.sharpness = None if start.weight is None else nn.Parameter(torch.zeros(()))

    def forward(self, embeddings: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):  # Logits from text are large and close together.
            return F.linear(embeddings.float(), *self.folded())

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the plain layer that it equals."""
        weight, bias = self.gain * self.change, self.gain * self.bias
        if self.start is not None and self.sharpness is not None:
            weight = weight + self.sharpness.exp() * self.start
            bias = bias + self.sharpness.exp() * (self.start @ self.centre)
        return weight, bias - weight @ self.centre


class Network(nn.Module):
    def __init__(self, lake: Lake, plan: Plan, draws: Draws) -> None:
        super().__init__()
        torch.manual_seed(plan.recipe.seed)
        self.augment: nn.Module = RandomZoom(draws) if plan.recipe.trains == "backbone" else nn.Identity()
        self.backbone: nn.Module = nn.Identity()
        self.size: int | None = None
        """The side of the pixels that it takes, unless it takes embeddings."""
        if plan.start.centre is not None:
            width = len(plan.start.centre)
        else:
            self.backbone = backbone = backbones.build(plan.backbone, registry.own_weights(lake, plan.backbone))
            self.size, width = backbone.size, backbone.width
        gain = LOGITS_PER_MARGIN if plan.recipe.loss == "hinge" else 1
        self.classifier = Classifier(width, len(plan.anps), plan.start, gain)
        if isinstance(self.backbone, CaffeNet) and plan.recipe.trains == "caffenet":
            self.backbone.crop, self.backbone.dropout = RandomCrop(CROP, draws), Dropout(DROPOUT, draws)
            nn.init.normal_(self.classifier.change, std=GAUSSIAN_STD)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classifier(self.backbone(self.augment(inputs)))

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, which a worker's small share of a batch would spoil."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    @torch.no_grad()
    def exported(self) -> dict[str, Tensor]:
        """What a model folder needs: the backbone's state, and the head as a plain layer."""
        weight, bias = self.classifier.folded()
        return self.backbone.state_dict(prefix="backbone.") | {"weight": weight, "bias": bias}


def make_optimizer(network: Network, recipe: Recipe, backbone_kind: str) -> torch.optim.Optimizer:
    """Each group's `share` multiplies the schedule's rate."""
    if recipe.optimizer == "sgd":
        everything = [{"params": network.parameters(), "share": 1.0}]
        return torch.optim.SGD(everything, recipe.rate, _MOMENTUM, weight_decay=recipe.weight_decay, fused=True)
    groups: list[dict[str, Any]] = []
    for part, share in ((network.classifier, 1.0), (network.backbone, _BACKBONE_RATES.get(backbone_kind, 0.01))):
        for is_matrix in (True, False):
            if members := [parameter for parameter in part.parameters() if (parameter.ndim > 1) == is_matrix]:
                groups.append({"params": members, "share": share, "weight_decay": recipe.weight_decay * is_matrix})
    return torch.optim.AdamW(groups, recipe.rate, _BETAS, fused=True)
