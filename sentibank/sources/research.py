"""The research lists as published: VSO's `<anp>.txt` files and YFCC100M's TSV."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote_plus

from sentibank.errors import UsageError
from sentibank.sources.listing import Listing, Row
from sentibank.sources.streams import lines, suffix

_VSO_LINE = re.compile(r'image_url:\s*(\S+)(?:\s+flickr_username:\s*"(.*)"\s+realname:\s*"(.*)")?')
_YFCC_COLUMNS = {"photo_id": 0, "owner": 1, "owner_name": 2, "taken": 3, "uploaded": 4, "title": 6, "description": 7}
_YFCC_COLUMNS |= {"tags": 8, "page_url": 13, "license": 15}
_YFCC_URL, _YFCC_FREE_TEXT = 14, (2, 6, 7, 8)


def open_published(location: str, head: Sequence[str]) -> Listing | None:
    """The listing of a file in one of these layouts, known by its first line."""
    first = next((line for line in head if line.strip()), "")
    if _VSO_LINE.match(first):
        return open_vso(location, [location])
    return _open_yfcc(location) if _yfcc_fields(first) else None


def is_vso_list(location: str) -> bool:
    try:
        return suffix(location) == ".txt" and _VSO_LINE.match(next(filter(str.strip, lines(location)), "")) is not None
    except UsageError:
        return False


def open_vso(name: str, locations: Sequence[str]) -> Listing:
    def rows(_: dict[str, Any]) -> Iterator[Row]:
        for location in locations:
            anp = location.rpartition("/")[2].partition(".")[0]
            for number, line in enumerate(map(str.strip, lines(location)), 1):
                if match := _VSO_LINE.fullmatch(line):
                    yield Row(match[1], None, [anp, match[2], match[3]])
                elif line:
                    raise UsageError(f"Line {number} of {location} is not of the form `image_url: <url> ...`.")

    return Listing(name, ["anp", "owner", "owner_name"], rows)


def _yfcc_fields(line: str) -> list[str] | None:
    """The 23 fields that both layouts share. The single-file one adds a line number and a hash."""
    fields = line.rstrip("\r\n").split("\t")
    if len(fields) == 25:
        fields = [fields[1], *fields[3:]]
    return fields if len(fields) == 23 and fields[0].isdigit() and fields[22] in ("0", "1") else None


def _open_yfcc(location: str) -> Listing:
    def rows(_: dict[str, Any]) -> Iterator[Row]:
        for number, line in enumerate(lines(location), 1):
            if (fields := _yfcc_fields(line)) is None:
                if line.strip():
                    raise UsageError(f"Line {number} of {location} doesn't have YFCC100M's 23 or 25 columns.")
            elif fields[22] == "0":  # 1 is a video.
                cells = [unquote_plus(fields[i]) if i in _YFCC_FREE_TEXT else fields[i] for i in _YFCC_COLUMNS.values()]
                yield Row(fields[_YFCC_URL], None, cells)

    return Listing(location, list(_YFCC_COLUMNS), rows)
