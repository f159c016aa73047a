"""A progress bar on stderr, with rate and time left. In a log it is a line every half minute."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 30

log = logging.getLogger(__name__)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number of images done so far."""
    console = Console(stderr=True)
    columns = (
        TextColumn(label),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(),
    )
    bar = Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=120
    )
    task = bar.add_task(label, total=total, rate="starting")
    logged_at = time.monotonic()

    def show(done: int) -> None:
        nonlocal logged_at
        if not done:
            return
        state = bar.tasks[0]
        bar.update(task, completed=min(done, total), rate=f"{state.speed or 0:,.1f} images/s")
        if bar.disable and time.monotonic() > logged_at + _LOG_SECONDS:
            logged_at = time.monotonic()
            log.info(f"{label} {done:,}/{total:,}, {state.fields['rate']}, {state.time_remaining or 0:,.0f} s left")

    if bar.disable:
        log.info(f"{label} {total:,} images")
    with bar:
        yield show
