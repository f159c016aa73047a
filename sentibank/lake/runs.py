"""The record that each run leaves in `runs/`."""

import json
import logging
import platform
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from importlib import metadata
from typing import Any

import pyarrow as pa

from sentibank import __version__
from sentibank.download.urls import without_secrets
from sentibank.errors import SentibankError
from sentibank.lake import schemas
from sentibank.lake.lake import LakeWriter

FRESH_CAUSE = "new source failed: "
"""Starts the names in `Run.counts` that count one reason each."""

log = logging.getLogger(__name__)


@dataclass
class Run:
    command: str
    settings: dict[str, Any]
    started_at: datetime = field(default_factory=schemas.now)
    model_id: str | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    """How the rows of this run's lists stand, whichever run fetched them."""
    failures: list[tuple[str, str, int]] = field(default_factory=list)
    """The commonest statuses and reasons among them, with their numbers of rows."""
    counts: Counter[str] = field(default_factory=Counter)
    """What this run did itself: `tried`, `failed`, `new_images`, `near_duplicates`, `scored` and so on."""
    sentiment_sum: float = 0.0
    stage_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    seconds: float = 0.0
    error: str | None = None

    @property
    def images_per_second(self) -> float:
        return max(self.counts[name] for name in ("tried", "scored", "searched")) / max(self.seconds, 1e-3)

    @property
    def mean_sentiment(self) -> float | None:
        return self.sentiment_sum / self.counts["scored"] if self.counts["scored"] else None

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.stage_seconds[stage] += time.monotonic() - start


@contextmanager
def recorded(lake: LakeWriter, run: Run) -> Iterator[Run]:
    """Write the record when the block ends. A failed run leaves one too, if storage still works."""
    try:
        yield run
    except BaseException as error:
        run.error = str(error) or type(error).__name__
        with suppress(OSError, SentibankError):
            _write(lake, run)
        if isinstance(error, KeyboardInterrupt):
            log.warning("Stopped. Finished work is kept, and the same command goes on from there.")
        raise
    _write(lake, run)


def _write(lake: LakeWriter, run: Run) -> None:
    run.seconds = (schemas.now() - run.started_at).total_seconds()
    run_id = f"{run.started_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
    versions = {"deepsentibank": __version__, "python": platform.python_version()}
    for package in ("ray", "torch", "pyarrow", "pillow"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    row: dict[str, Any] = {name: getattr(run, name) for name in schemas.RUNS.names if hasattr(run, name)}
    row |= {"run_id": run_id, "versions": json.dumps(versions), "input_rows": run.statuses.total()}
    row |= {
        "settings": without_secrets(json.dumps(run.settings)),
        "error": run.error and without_secrets(run.error),
    }
    row |= {f"n_{status}": run.statuses[status] for status in schemas.STATUSES}
    row |= {name: run.counts[name] for name in ("tried", "failed", "new_images", "scored")}
    row |= {f"{stage}_seconds": seconds for stage, seconds in run.stage_seconds.items()}
    lake.write("runs", run_id, pa.Table.from_pylist([row], schemas.RUNS))
