"""What the text in a user's column means: classes, numbers or dates. Where two readings differ, the user chooses."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Literal, TypeVar

from sentibank.errors import UsageError

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
Value = TypeVar("Value")

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
_AROUND_DIGITS = re.compile(r"[\s'\u2019$€£¥%]")
_NUMBERS = {
    point: re.compile(rf"[+-]?(([1-9]\d{{0,2}}([{comma}]\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?")
    for point, comma in (".,", ",.")
}
_TIME = re.compile(r"[T\s]\s*\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*([ap]m\b|z\b|utc\b|gmt\b|[+-]\d\d(:?\d\d)?))*", re.I)
_DATES_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %b %d %Y", "%a %d %b %Y")
_DATES = {
    "dmy": ("%Y %m %d", "%d %m %Y", "%d %m %y", *_DATES_IN_WORDS),
    "mdy": ("%Y %m %d", "%m %d %Y", "%m %d %y", *_DATES_IN_WORDS),
}


def tidy(text: str | None) -> str:
    return " ".join((text or "").split())


def is_missing(text: str | None) -> bool:
    """Empty, or what R, pandas, Excel and databases write for that."""
    return tidy(text).lower() in _MISSING


def read_classes(counts: Mapping[str, int]) -> dict[str, str]:
    """Each text's class. Texts that differ in case, spaces or Unicode form are one, in its commonest spelling."""
    keys = {text: tidy(unicodedata.normalize("NFKC", text)).casefold() for text in counts}
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings.setdefault(keys[text], tidy(text))
    return {text: spellings[keys[text]] for text in counts}


def read_numbers(texts: Iterable[str], column: str, decimal: Decimal | None = None) -> dict[str, float] | None:
    """Each text's number, or None if this is not a column of numbers."""

    def reader(point: str) -> Callable[[str], float | None]:
        def read(text: str) -> float | None:
            text = _AROUND_DIGITS.sub("", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
            if not _NUMBERS[point].fullmatch(text):
                return None
            number = float(text.replace("," if point == "." else ".", "").replace(",", "."))
            return number if math.isfinite(number) else None

        return read

    readers = [reader(point) for point in decimal or ".,"]
    return _one_reading({text: text for text in texts}, readers, column, "number", "--decimal . or --decimal ,")


def read_dates(texts: Iterable[str], column: str, order: DateOrder | None = None) -> dict[str, date] | None:
    """Each text's day as it is written, whatever its time and zone, or None if this is not a column of dates."""

    def reader(formats: Iterable[str]) -> Callable[[str], date | None]:
        def read(text: str) -> date | None:
            if len(words := re.findall(r"[^\s,./-]+", text)) in (3, 4):
                for pattern in formats:
                    with suppress(ValueError):
                        return datetime.strptime(" ".join(words), pattern).date()
            return None

        return read

    readers = [reader(formats) for name, formats in _DATES.items() if order in (None, name)]
    days = {text: _TIME.sub("", text) for text in texts}
    return _one_reading(days, readers, column, "date", "--date-order dmy or --date-order mdy")


def _one_reading(
    parts: Mapping[str, str], readers: Iterable[Callable[[str], Value | None]], column: str, noun: str, fix: str
) -> dict[str, Value] | None:
    """Read the telling part of each text in the one way that suits the whole column."""
    distinct = list(dict.fromkeys(parts.values()))
    readings = [{part: value for part in distinct if (value := read(part)) is not None} for read in readers]
    best, *others = sorted(readings, key=len, reverse=True)
    if 2 * len(best) <= len(distinct):
        return None
    if len(best) < len(distinct):
        odd = next(text for text, part in parts.items() if part not in best)
        raise UsageError(
            f"Column {column!r} holds {noun}s such as {next(iter(best))!r}, and {odd[:60]!r} doesn't fit them. "
            "Correct or empty that cell, or pass --kind classes."
        )
    for other in others:
        if len(other) == len(best) and other != best:
            part = next(part for part in best if best[part] != other[part])
            raise UsageError(f"In column {column!r}, {part!r} could be {best[part]} or {other[part]}. Pass {fix}")
    return {text: best[part] for text, part in parts.items()}
