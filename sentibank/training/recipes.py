"""The recipes: what learns, from what, by which loss and schedule."""

import math
from typing import Literal

from pydantic import Field

from sentibank.settings import Settings

_PAPER_DROP_SHARE = 100_000 / 250_000
_WARM_UP_SHARE = 0.05
_CHECKS_PER_RUN = 10
_MOST_STEPS_UNSAVED = 5000


class Recipe(Settings):
    name: str
    trains: Literal["head", "backbone", "caffenet"]
    """A head learns on stored embeddings; the other two learn end to end, on pixels."""
    loss: Literal["softmax", "hinge"] = "softmax"
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """AdamW warms up and follows a cosine. SGD has momentum, and divides its rate by ten at 40% and 80% of the run."""
    rate: float = Field(gt=0)
    batch_size: int = Field(256, ge=1, le=1 << 16)
    """Across all workers."""
    steps: int | None = Field(None, ge=1)
    epochs: float | None = Field(None, gt=0)
    """With both, the longer holds."""
    weight_decay: float = Field(0, ge=0)
    hold: float = Field(0, ge=0)
    """The weight of half the head's squared distance from its start, against the summed loss. An SVM's 1/C."""
    balanced: bool = False
    """Whether to keep how common each class is out of the model, by adding its log share to the logits in training."""
    label_smoothing: float = Field(0, ge=0, lt=1)
    checkpoint_every: int | None = Field(None, ge=1)
    """Steps between validations and checkpoints. By default a tenth of the run, and at most 5,000."""
    seed: int = Field(0, ge=0, lt=1 << 32)

    def total_steps(self, examples: int) -> int:
        return max(self.steps or 1, math.ceil((self.epochs or 0) * math.ceil(examples / self.batch_size)))

    def checks_after(self, step: int, total: int) -> bool:
        every = self.checkpoint_every or min(math.ceil(total / _CHECKS_PER_RUN), _MOST_STEPS_UNSAVED)
        return step == total or step % every == 0

    def rate_at(self, step: int, total: int) -> float:
        """The learning rate of a step, counted from 0. Being a function of the step, a schedule resumes exactly."""
        if self.optimizer == "sgd":
            return self.rate / 10 ** (step // math.ceil(_PAPER_DROP_SHARE * total))
        warming = min((step + 1) / math.ceil(_WARM_UP_SHARE * total), 1)
        return self.rate * warming * (1 + math.cos(math.pi * step / total)) / 2


_PAPER = Recipe(name="deepsentibank", trains="caffenet", optimizer="sgd", rate=0.001, steps=250_000, weight_decay=5e-4)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(name="probe", trains="head", rate=0.02, steps=300, epochs=10, hold=3, balanced=True),
        Recipe(name="svm", trains="head", loss="hinge", rate=0.02, steps=300, epochs=10, hold=1),
        Recipe(
            name="finetune",
            trains="backbone",
            rate=0.002,
            batch_size=64,
            balanced=True,
            epochs=10,
            weight_decay=0.05,
            label_smoothing=0.1,
        ),
        _PAPER,
        _PAPER.model_copy(update={"name": "deepsentibank-scratch", "rate": 0.01}),
    )
}
