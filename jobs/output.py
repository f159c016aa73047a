"""Results on the terminal. Users' text is shown as text: no markup and no control codes."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sentibank.lake.runs import Run

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_table(names: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    if title:
        print(_cell(title))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(names):
        numeric = any(type(row[index]) in (int, float) for row in rows)
        table.add_column(Text(_cell(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:10])) + (f", ... ({len(value):,} in all)" if len(value) > 10 else "")
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if value is None else _CONTROL.sub(" ", str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_summary(run: "Run", lake: str) -> None:
    from sentibank.lake.schemas import STATUSES
    from sentibank.storage import open_store

    counts, lines = run.counts, []
    if "ingest" in run.stage_seconds:
        by_status = ", ".join(f"{run.statuses[status]:,} {status}" for status in STATUSES if run.statuses[status])
        lines.append(("Rows", f"{run.statuses.total():,}" + (f": {by_status}" if by_status else "")))
        lines += [("", f"{count:,} {status}: {reason}") for status, reason, count in run.failures]
        if others := counts["rows_of_other_lists"]:
            lines.append(("", f"`results` also has {counted(others, 'row')} from earlier lists; see `sentibank lists`"))
        stored = counted(counts["new_images"], "new image")
        lines.append(("Stored", f"{stored}, {counts['near_duplicates']:,} of them near-duplicates"))
    if run.model_id:
        mean = "" if run.mean_sentiment is None else f", mean sentiment {run.mean_sentiment:+.2f}"
        lines.append(("Scored", f"{counted(counts['scored'], 'image')} with {run.model_id}{mean}"))
    if "saliency" in run.stage_seconds:
        lines.append(("Regions", f"{counts['regions']:,} new, in {counted(counts['searched'], 'image')}"))
    rate = f", {run.images_per_second:,.1f} images/s" if run.images_per_second else ", nothing was left to do"
    lines += [("Time", f"{run.seconds:,.1f} s{rate}"), ("Tables", open_store(lake).url)]
    print_fields(lines)


def print_fields(lines: Iterable[tuple[str, str]]) -> None:
    for label, text in lines:
        print(f"{label:<8}{_cell(text)}")
