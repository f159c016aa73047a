"""Sources with a date in them, such as `s3://bucket/lists/{date}.csv` or `photos/{date:%Y/%m/%d}`."""

import re
from contextlib import suppress
from datetime import date

from sentibank.errors import UsageError
from sentibank.sources.files import matches
from sentibank.sources.listing import absolute
from sentibank.storage import is_s3

_DATE = re.compile(r"\{date(?::([^}]*))?\}")
_DIGITS = {"{Y}": 4, "{m}": 2, "{d}": 2}
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def expand(source: str, first: date, last: date) -> list[str]:
    """The source for each day from `first` to `last` on which it exists. One with no date stands for itself."""
    if not _DATE.search(source):
        return [source]
    pattern = _DATE.sub(lambda match: re.sub("%(.)", r"{\1}", match[1] or "%Y-%m-%d"), absolute(source))
    if (fields := set(re.findall(r"\{.\}", pattern))) - _DIGITS.keys() or "{Y}" not in fields:
        raise UsageError(f"The date in {source} must have %Y, and may have %m and %d, as in {{date:%Y/%m/%d}}.")
    parts = re.split(r"(\{[Ymd]\}|\*\*/?|[*?])", pattern)
    wild = "".join("[0-9]" * _DIGITS[part] if part in _DIGITS else part.replace("[", "[[]") for part in parts)
    exact = "".join(rf"(\d{{{_DIGITS[p]}}})" if p in _DIGITS else _WILDCARDS.get(p, re.escape(p)) for p in parts)
    days = set()
    for path, _ in matches(wild + "*" * is_s3(wild)):
        if match := re.fullmatch(exact + "(?:/.*)?", path):
            found = dict(zip((part for part in parts if part in _DIGITS), map(int, match.groups()), strict=True))
            with suppress(ValueError):
                year, month = found["{Y}"], found.get("{m}")
                start = date(year, month or 1, found.get("{d}", 1))
                if (year, month or 12, found.get("{d}", 31)) >= first.timetuple()[:3] and start <= last:
                    days.add(start)
    if not days:
        raise UsageError(f"{source} exists for no day up to {last}. Check the pattern and lookback_days.")
    return [
        pattern.replace("{Y}", f"{day:%Y}").replace("{m}", f"{day:%m}").replace("{d}", f"{day:%d}")
        for day in sorted(days)
    ]
