"""Finding the header of a table, and the column in it that locates the images."""

import re
from collections import Counter
from collections.abc import Sequence

from sentibank.errors import UsageError
from sentibank.sources.listing import IMAGE_SUFFIXES

LOCATORS = ("url", "image_url", "file", "path", "image")
MAX_COLUMNS = 4096
SEARCHED_ROWS = 50
"""How far down a header may stand, below titles and notes."""

_DATA = re.compile(rf"://|({'|'.join(map(re.escape, IMAGE_SUFFIXES))})\b", re.I)
"""A row that holds a URL or a file name is no header, even if one of its tags is `path`."""

Cells = Sequence[str | None]


def plain(name: str | None) -> str:
    return re.sub(r"[\s_-]+", "_", (name or "").strip().lower())


def locators(names: Cells, url_column: str | None) -> list[int]:
    wanted = (plain(url_column),) if url_column else LOCATORS
    return [index for index, name in enumerate(names) if plain(name) in wanted]


def find_header(rows: Sequence[Cells], url_column: str | None) -> int | None:
    """The first row that names a locating column. A lone word gives way to a wider header: it was a title."""
    found = [
        index
        for index, row in enumerate(rows)
        if locators(row, url_column) and not any(_DATA.search(cell or "") for cell in row)
    ]
    wide = [index for index in found[:2] if sum(bool(plain(cell)) for cell in rows[index]) > 1]
    return next(iter(wide or found), None)


def locator(location: str, names: Cells, url_column: str | None) -> int:
    found = locators(names, url_column)
    if len(found) > 1:
        rivals = " and ".join(repr(names[index]) for index in found)
        raise UsageError(
            f"In {location}, {rivals} could each locate the images. Pick one with --url-column, or rename it."
        )
    if not found:
        raise no_locator(location, [names], url_column)
    return found[0]


def no_locator(location: str, rows: Sequence[Cells], url_column: str | None) -> UsageError:
    """It shows the first of the widest `rows`, which is likelier the header than a title is."""
    names = max(rows, key=lambda row: sum(map(bool, row)), default=[])
    seen = ", ".join(repr(name[:40]) for name in names[:12] if name) or "nothing"
    if url_column:
        return UsageError(f"{location} has no column {url_column!r}. Its header may be: {seen}.")
    wanted = f"{', '.join(LOCATORS[:-1])} or {LOCATORS[-1]}"
    return UsageError(f"{location} has no column named {wanted}, only {seen}. Add a header, or use --url-column.")


def column_names(location: str, names: Cells) -> list[str]:
    """Names without surrounding space. A column with none is `column_<n>`, and a repeated one `<name>_<n>`."""
    if len(names) > MAX_COLUMNS:
        raise UsageError(f"{location} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    seen: Counter[str] = Counter()
    result = []
    for number, name in enumerate(names, 1):
        name = (name or "").strip() or f"column_{number}"
        while seen[name.lower()]:
            seen[name.lower()] += 1
            name = f"{name}_{seen[name.lower()]}"
        seen[name.lower()] += 1
        result.append(name)
    return result
