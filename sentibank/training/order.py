"""Which examples each step takes. It depends on the seed alone, never on the number of workers or on a restart.

An epoch shuffles the lake's row groups and cuts them into windows, each small enough to read whole and mix.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sentibank.lake.lake import Lake
from sentibank.training.examples import Examples

WINDOW_BYTES = 1 << 30


class Window(NamedTuple):
    epoch: int
    number: int
    first: int
    end: int
    """The range of its batches that is wanted."""


@dataclass(frozen=True, eq=False)
class Feed:
    """One worker's share of every batch."""

    examples: Examples
    batch_size: int
    seed: int
    rank: int = 0
    workers: int = 1

    @property
    def share(self) -> range:
        return range(self.rank * self.batch_size // self.workers, (self.rank + 1) * self.batch_size // self.workers)

    def windows(self, first_step: int, total_steps: int) -> Iterator[Window]:
        sizes, step = np.bincount(self.examples.group), 0
        for epoch in count():
            for number, groups in enumerate(self._groups(epoch)):
                steps = math.ceil(sizes[groups].sum() / self.batch_size)
                if step >= total_steps:
                    return
                if step + steps > first_step:
                    yield Window(epoch, number, max(first_step - step, 0), min(total_steps - step, steps))
                step += steps

    def read(self, lake: Lake, window: Window) -> pa.Table:
        """This worker's rows of the window's batches, one batch after another."""
        chosen = self._batches(window)[window.first : window.end, self.share]
        return self.examples[chosen.ravel()].read(lake)

    def batches(self, lake: Lake, first_step: int, total_steps: int) -> Iterator[pa.RecordBatch]:
        """Read in this process."""
        for window in self.windows(first_step, total_steps):
            yield from self.read(lake, window).combine_chunks().to_batches(len(self.share))

    def _groups(self, epoch: int) -> list[np.ndarray]:
        groups = np.random.default_rng([self.seed, epoch]).permutation(np.unique(self.examples.group))
        windows = math.ceil(len(self.examples) * self.examples.row_bytes / WINDOW_BYTES)
        return np.array_split(groups, min(windows, len(groups)))

    def _batches(self, window: Window) -> np.ndarray:
        """Each row group is spread evenly over the batches, and each batch is sorted by row group.

        A worker's slice of every batch then falls in its own part of the window, and it needn't read the rest.
        """
        group, random = self.examples.group, np.random.default_rng([self.seed, window.epoch, window.number + 1])
        members = random.permutation(np.flatnonzero(np.isin(group, self._groups(window.epoch)[window.number])))
        members = members[np.argsort(group[members], kind="stable")]
        _, starts, sizes = np.unique(group[members], return_index=True, return_counts=True)
        turn = np.arange(len(members)) - starts.repeat(sizes) + random.random(len(members))
        mixed = np.argsort(turn / sizes.repeat(sizes))
        batches = np.resize(mixed, (math.ceil(len(mixed) / self.batch_size), self.batch_size))  # The last is refilled.
        return members[np.sort(batches)]
