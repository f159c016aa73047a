"""What every kind of source turns into: a named list of rows, each of which locates one image."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from sentibank.errors import UsageError
from sentibank.storage import is_s3
from sentibank.storage.local import stamp

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".avif", ".avifs", ".heic", ".heif"),
)
LOOSE_IMAGES = "command line"
"""The list that collects images named one by one."""
URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://|data:")


class Row(NamedTuple):
    source: str
    """A URL as typed, or an absolute path."""
    stamp: str | None
    """Changes when the file does. None where that can't be known without fetching it."""
    cells: Sequence[str | None] = ()
    counted: bool = True
    """False for an image that only an earlier run named, which says nothing of this run's success."""


class EmptySource(UsageError):
    """A folder, glob or list that exists and has nothing in it."""


@dataclass(frozen=True)
class Listing:
    name: str
    columns: Sequence[str]
    rows: Callable[[dict[str, Any]], Iterator[Row]]
    """Streams the rows. It may keep notes in its argument, and gets them back on the next run."""
    grows: bool = False
    """Its rows are added to those of earlier runs, where other lists replace theirs."""


def absolute(location: str) -> str:
    return "s3://" + location[5:] if is_s3(location) else os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111


def locate(text: str | None, folder: str, cells: Sequence[str | None] = ()) -> Row:
    """The row for a URL or a path that stands in a list in `folder`."""
    text = (text or "").strip()
    if text[:7].lower() == "file://":
        text = unquote(urlsplit(text).path)
    if not text or URL.match(text):
        return Row(text, None, cells)
    if is_s3(folder) and not text.startswith("/"):
        return Row("s3://" + os.path.normpath(f"{folder[5:]}/{text}"), None, cells)
    paths = (absolute(one if one.startswith(("/", "~/")) else f"{folder}/{one}") for one in _spellings(text))
    for path in paths:
        with suppress(OSError, ValueError):
            return Row(path, stamp(os.stat(path)), cells)  # noqa: PTH116 (once per row of a large list)
    return Row(path, None, cells)


def _spellings(path: str) -> Iterator[str]:
    """Lists made on Windows hold backslashes, and a Mac stores an accent apart from its letter."""
    yield path
    if "\\" in path or not path.isascii():
        yield from (unicodedata.normalize(form, path.replace("\\", "/")) for form in ("NFD", "NFC"))
