"""Text lists: a table with some separator and a header, or one bare URL or path a line."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile, islice
from typing import Any

from sentibank.errors import UsageError
from sentibank.sources import header
from sentibank.sources.listing import IMAGE_SUFFIXES, URL, EmptySource, Listing, Row, locate
from sentibank.sources.streams import lines

_SEPARATORS = ",\t;|"
_SECOND_CELL = re.compile(
    rf"\t\s*\S|[,;|]\s*https?://|({'|'.join(map(re.escape, IMAGE_SUFFIXES))})\"?[,;|]\s*[^\s,;|]", re.I
)
_MVSO_ROW = re.compile(r"[\w-]+_[\w-]+,https?://")

Table = tuple[header.Cells, Callable[[], Iterator[tuple[int, header.Cells]]]]


def open_table(location: str, head: list[str], url_column: str | None) -> Table | None:
    """The header and the rows below it, or None if no line near the top names a locating column."""
    readings = []
    for separator in _SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in head]
        if (at := header.find_header(rows, url_column)) is not None:
            readings.append((len(rows[at]), at, separator))
    if not readings:
        if url_column is None and len(head) > 1 and _MVSO_ROW.match(head[1]):
            return ["anp", "url"], lambda: islice(_records(location, 0, ","), not _MVSO_ROW.match(head[0]), None)
        return None
    width, at, separator = max(readings, key=lambda found: (found[0] > 1, -found[1], found[0]))  # The first wide one.
    if width == 1:  # Commas in a URL need no quotes here.
        return [_whole(head[at])], lambda: (
            (number, [_whole(line)]) for number, line in islice(enumerate(lines(location), 1), at + 1, None)
        )
    _, names = next(_records(location, at, separator))
    padded = len(names) > 1 and all(name and name.startswith(" ") and not name.endswith(" ") for name in names[1:])
    _, names = next(_records(location, at, separator, padded))
    return names, lambda: islice(_records(location, at, separator, padded), 1, None)


def _records(location: str, start: int, separator: str, padded: bool = False) -> Iterator[tuple[int, header.Cells]]:
    """`padded` says that a space follows every separator, as in a list typed by hand."""
    reader = csv.reader(islice(lines(location), start, None), delimiter=separator, skipinitialspace=padded, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"Line {line} of {location} has a stray or unclosed quote ({error}).") from None


def _whole(line: str) -> str:
    text = line.strip()
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text


def open_bare_list(location: str, head: list[str], url_column: str | None) -> Listing:
    """One image a line. Titles above the first, and lines that start with #, are passed over."""
    folder = location.rpartition("/")[0]

    def is_title(text: str) -> bool:
        return not (URL.match(text) or text.lower().endswith(IMAGE_SUFFIXES) or locate(text, folder).stamp)

    def entries(found: Iterator[str]) -> Iterator[str]:
        return dropwhile(is_title, (text for text in map(_whole, found) if text and not text.startswith("#")))

    first = next(entries(iter(head)), None)
    if url_column or first is None or any(_SECOND_CELL.search(line.strip()) for line in head if line[0] != "#"):
        if not any(map(str.strip, head)):
            raise EmptySource(f"{location} is empty.")
        raise header.no_locator(location, [re.split(f"[{_SEPARATORS}]", line.strip()) for line in head[:3]], url_column)

    def rows(_: dict[str, Any]) -> Iterator[Row]:
        return (locate(text, folder) for text in entries(lines(location)))

    return Listing(location, (), rows)
