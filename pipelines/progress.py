"""A progress bar on stderr, with rate and time left. In a log it is a line every half minute."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_POLL_SECONDS, _LOG_SECONDS = 1.0, 30

log = logging.getLogger(__name__)


@contextmanager
def progress(label: str, total: int, poll: Callable[[], int], unit: str = "images") -> Iterator[None]:
    """A thread asks `poll` for the number done so far, or 0 if it can't say, and once more when the block ends."""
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
    stop = threading.Event()

    def watch() -> None:
        logged_at, finished = time.monotonic(), False
        while not finished:
            finished = stop.wait(_POLL_SECONDS)
            if not (done := poll()):
                continue
            state = bar.tasks[0]
            bar.update(task, completed=min(done, total), rate=f"{state.speed or 0:,.1f} {unit}/s")
            if bar.disable and time.monotonic() > logged_at + _LOG_SECONDS:
                logged_at, left = time.monotonic(), state.time_remaining or 0
                log.info(f"{label} {done:,}/{total:,}, {state.fields['rate']}, {left:,.0f} s left")

    if bar.disable:
        log.info(f"{label} {total:,} {unit}")
    with bar, ThreadPoolExecutor(1) as watcher:
        watcher.submit(watch)
        try:
            yield
        finally:
            stop.set()
