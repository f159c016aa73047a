"""From the values of any column to a few named rows of a comparison."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import numpy as np

from sentibank import cells
from sentibank.errors import UsageError
from sentibank.report.settings import Period, ReportSettings

MOST_BUCKETS = 24
_QUANTILES = 5
_TIME_COLUMN = re.compile(r"date|time|upload|created|posted", re.I)
_UNIX_SECONDS = re.compile(r"\s*\d{9,10}(\.\d+)?\s*")
_PERIODS: dict[Period, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: f"Week of {day - timedelta(day.weekday())}",
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day.year} Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}


@dataclass(frozen=True)
class Buckets:
    names: list[str]
    """In the order that they are shown."""
    of_text: dict[str, int]
    """The position in `names` of each text of the column."""


def make_buckets(counts: Mapping[str, int], column: str, settings: ReportSettings) -> Buckets:
    """`counts` holds the number of rows for each text, with an empty text for null."""
    filled = {text: count for text, count in counts.items() if not cells.is_missing(text)}
    kind = settings.kind or ("date" if settings.period else None)
    if kind in (None, "date") and (days := _days(filled, column, settings)):
        found = _by_period(days, settings.period)
    elif kind in (None, "number") and (numbers := cells.read_numbers(filled, column, settings.decimal)):
        found = _by_size(numbers, filled)
    elif kind in (None, "classes"):
        found = _by_class({text: count for text, count in counts.items() if text.strip()})
    else:
        raise UsageError(f"Column {column!r} holds no {kind}s. Leave out --kind and --period.")
    if not (empty := [text for text in counts if text not in found.of_text]):
        return found
    return Buckets([*found.names, "(empty)"], found.of_text | dict.fromkeys(empty, len(found.names)))


def _days(counts: Mapping[str, int], column: str, settings: ReportSettings) -> dict[str, date] | None:
    if (settings.kind == "date" or _TIME_COLUMN.search(column)) and all(map(_UNIX_SECONDS.fullmatch, counts)):
        return {text: datetime.fromtimestamp(float(text), UTC).date() for text in counts}
    return cells.read_dates(counts, column, settings.date_order)


def _by_period(days: Mapping[str, date], asked: Period | None) -> Buckets:
    distinct = set(days.values())
    fitting = (period for period, name in _PERIODS.items() if len(set(map(name, distinct))) <= MOST_BUCKETS)
    name = _PERIODS[asked or next(fitting, "year")]
    position = {label: index for index, label in enumerate(sorted(set(map(name, distinct))))}
    of_day = {day: position[name(day)] for day in distinct}
    return Buckets(list(position), {text: of_day[day] for text, day in days.items()})


def _by_size(numbers: Mapping[str, float], counts: Mapping[str, int]) -> Buckets:
    """Each of a few values, or else ranges with about equal numbers of rows."""
    values = np.array(list(numbers.values()))
    if len(tops := np.unique(values)) > MOST_BUCKETS // 2:
        shares, weights = np.arange(1, _QUANTILES + 1) / _QUANTILES, [counts[text] for text in numbers]
        tops = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
    positions = np.searchsorted(tops, values)
    ranges = ((values[positions == index].min(), top) for index, top in enumerate(tops))
    names = [" to ".join(dict.fromkeys(map(_number, ends))) for ends in ranges]
    return Buckets(names, dict(zip(numbers, positions.tolist(), strict=True)))


def _number(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() else f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"


def _by_class(counts: Mapping[str, int]) -> Buckets:
    """The largest classes, and one bucket for the rest."""
    class_of = cells.read_classes(counts)
    sizes: Counter[str] = Counter()
    for text, name in class_of.items():
        sizes[name] += counts[text]
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    position = {name: min(index, MOST_BUCKETS) for index, name in enumerate(names)}
    if len(names) > MOST_BUCKETS + 1:
        names[MOST_BUCKETS:] = [f"({len(names) - MOST_BUCKETS:,} others)"]
    return Buckets(names, {text: position[name] for text, name in class_of.items()})
