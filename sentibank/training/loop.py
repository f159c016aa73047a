"""The training loop of one worker. With several, `torch.distributed` must be set up before it starts."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, distributed, nn

from sentibank.errors import SentibankError
from sentibank.evaluation.metrics import TOP_K, label_ranks
from sentibank.lake.lake import LakeWriter
from sentibank.models.precision import best_dtype
from sentibank.training.augmentation import Draws
from sentibank.training.checkpoints import Checkpoints, section
from sentibank.training.inputs import as_tensors
from sentibank.training.losses import summed_loss
from sentibank.training.network import Network, make_optimizer
from sentibank.training.order import Feed
from sentibank.training.plan import Plan

Reader = Callable[[Feed, LakeWriter, int, int], Iterable[pa.RecordBatch]]
"""Gives a feed's batches from one step up to another, as `Feed.batches` does."""

_TELL_SECONDS = 2.0
_LARGEST_GRADIENT = 1.0


class Diverged(SentibankError):
    """Every worker raises it at the same step, and trying again wouldn't help."""


class Trainer:
    def __init__(self, lake: LakeWriter, plan: Plan, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """`dtype` is that of mixed precision: by default half on a GPU, and float32 on a CPU."""
        self.lake, self.plan, self.recipe, self.device = lake, plan, plan.recipe, device
        self.dtype = dtype or (best_dtype(device) if device.type == "cuda" else torch.float32)
        place = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        self.feed = Feed(plan.train, self.recipe.batch_size, self.recipe.seed, *place)
        self.draws = Draws(self.recipe.seed, self.recipe.batch_size, self.feed.share, device)
        self.network = Network(lake, plan, self.draws).to(device).train()
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            self.network.to(memory_format=torch.channels_last)
        self.optimizer = make_optimizer(self.network, self.recipe, plan.backbone.kind)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        counts = torch.tensor(np.bincount(plan.train.label, minlength=len(plan.anps)), device=device)
        self._log_counts = counts.clamp(min=1).log() * self.recipe.balanced
        self.checkpoints = Checkpoints(lake, plan.name, plan.fingerprint)
        self.step = 0
        self.history: list[dict[str, Any]] = []
        """The figures at each checkpoint."""
        self.resumed_at: list[int] = []
        if self.checkpoints.has("last"):
            self._restore()
        self._shared: nn.Module = self.network
        if self.feed.workers > 1:
            self._shared = nn.parallel.DistributedDataParallel(
                self.network, broadcast_buffers=False, gradient_as_bucket_view=True
            )

    def run(self, read: Reader = Feed.batches) -> None:
        """Train from the last checkpoint to the end."""
        if not self.history and self.plan.start.weight is not None:
            self._check(None)  # The text head is a candidate too.
        self._tell()
        losses, told_at = [], time.monotonic()
        batches = read(self.feed, self.lake, self.step, self.plan.steps)
        for inputs, labels in as_tensors(batches, self.network.size, self.device):
            losses.append(self.learn(inputs, labels))
            if self.recipe.checks_after(self.step, self.plan.steps):
                self._check(self._total(torch.stack(losses).mean()).item())
                losses = []
            if time.monotonic() > told_at + _TELL_SECONDS or self.step == self.plan.steps:
                told_at = time.monotonic()
                self._tell()

    def learn(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Take one step, and give this worker's part of the batch's mean loss. Nothing here waits for the device."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * self.recipe.rate_at(self.step, self.plan.steps)
        self.draws.start(self.step)
        with self._mixed_precision():
            logits = self._shared(inputs)
        loss = summed_loss(self.recipe, logits + self._log_counts, labels) / self.recipe.batch_size
        objective = loss * self.feed.workers  # Gradients are averaged over the workers.
        if self.recipe.hold:
            distance = self.network.classifier.change.square().sum()
            objective = objective + self.recipe.hold * distance / (2 * len(self.plan.train))
        self.optimizer.zero_grad()
        self.scaler.scale(objective).backward()
        if self.recipe.trains == "backbone":
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        return loss.detach()

    def _check(self, train_loss: float | None) -> None:
        """Validate and save. With no validation images, the latest weights count as the best."""
        figures: dict[str, Any] = {"step": self.step, "train_loss": train_loss} | self._validate()
        if not all(math.isfinite(value or 0) for value in figures.values()):
            raise Diverged(f"The loss stopped being a number before step {self.step:,}. Lower --rate.")
        earlier = (old["validation_loss"] for old in self.history if "validation_loss" in old)
        is_best = figures.get("validation_loss", 0) <= min(earlier, default=math.inf)
        self.history.append(figures)
        if self.feed.rank == 0:
            if is_best:
                self.checkpoints.save("best", _arrays(self.network.exported()), figures)
            if self.step < self.plan.steps:
                self._save()

    @torch.no_grad()
    def _validate(self) -> dict[str, float]:
        if not len(self.plan.validation):
            return {}
        self.network.eval()
        sums = np.zeros(1 + len(TOP_K))
        for inputs, labels in as_tensors(self._held_out, self.network.size, self.device):
            with self._mixed_precision():
                logits = self.network(inputs)
            ranks = label_ranks(logits.cpu().numpy(), labels.cpu().numpy())
            sums += np.array([summed_loss(self.recipe, logits, labels).item(), *((ranks <= k).sum() for k in TOP_K)])
        self.network.train()
        means = self._total(torch.tensor(sums, device=self.device)) / len(self.plan.validation)
        return dict(zip(["validation_loss", *(f"validation_top_{k}" for k in TOP_K)], means.tolist(), strict=True))

    @cached_property
    def _held_out(self) -> list[pa.RecordBatch]:
        """This worker's part of the validation set. It is scattered over the whole lake, so it is read only once."""
        parts = np.array_split(np.argsort(self.plan.validation.group, kind="stable"), self.feed.workers)
        return list(self.plan.validation[parts[self.feed.rank]].batches(self.lake, len(self.feed.share)))

    def _save(self) -> None:
        tensors = self.network.state_dict(prefix="network.")
        for name, parameter in self.network.named_parameters():
            tensors |= {f"optimizer.{name}/{key}": value for key, value in self.optimizer.state[parameter].items()}
        schedule = {"recipe": self.recipe.model_dump(), "steps": self.plan.steps}
        notes = self._progress() | {"schedule": schedule, "scaler": self.scaler.state_dict()}
        self.checkpoints.save("last", _arrays(tensors), notes)

    def _restore(self) -> None:
        arrays, notes = self.checkpoints.load("last")
        self.network.load_state_dict({name: torch.tensor(array) for name, array in section(arrays, "network.").items()})
        for name, parameter in self.network.named_parameters():
            for key, array in section(arrays, f"optimizer.{name}/").items():
                value = torch.tensor(array, device=self.device)  # A fused optimiser needs its parameter's layout.
                self.optimizer.state[parameter][key] = (
                    value if key == "step" else torch.empty_like(parameter).copy_(value)
                )
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])
        self.step, self.history = notes["step"], notes["history"]
        self.resumed_at = [*notes["resumed_at"], self.step]

    def _progress(self) -> dict[str, Any]:
        return {"step": self.step, "history": self.history, "resumed_at": self.resumed_at}

    def _tell(self) -> None:
        if self.feed.rank == 0:
            self.checkpoints.tell(self._progress())

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def _total(self, part: Tensor) -> Tensor:
        if self.feed.workers > 1:
            distributed.all_reduce(part)
        return part


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().contiguous().cpu().numpy() for name, tensor in tensors.items()}
