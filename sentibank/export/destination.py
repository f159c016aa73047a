"""The file that a user names for a result. It appears whole or not at all, and never in place of an input."""

import errno
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow.compute as pc

from sentibank.errors import UsageError
from sentibank.fitting import heads
from sentibank.lake import inputs
from sentibank.lake.lake import MANIFEST, Lake
from sentibank.lake.writing import FOLDERS
from sentibank.sources.listing import IMAGE_SUFFIXES, absolute
from sentibank.storage import check_location, is_s3, split

STDOUT = "-"


@contextmanager
def publishing(lake: Lake, location: str) -> Iterator[BinaryIO]:
    """A stream to a path, an `s3://` URL, or with `-`, standard output."""
    if location == STDOUT:
        yield sys.stdout.buffer
        return
    check_location(location)
    _refuse_inputs(lake, location := absolute(location))
    if is_s3(location):
        store, name = split(location)
        with store.publish(name) as stream:
            yield stream
        return
    if Path(location).is_dir():
        raise UsageError(f"{location} is a folder. Name a file.")
    if Path(location).exists() and not Path(location).is_file():  # A pipe or a device can't be replaced.
        with Path(location).open("wb") as stream:
            yield stream
        return
    target = Path(location).resolve()
    if blocking := next((folder for folder in target.parents if folder.is_file()), None):
        raise UsageError(f"Can't write {location}: {blocking} is a file, and no folder.")
    if target.exists() and not target.stat().st_mode & stat.S_IWUSR:
        raise UsageError(f"{location} is read-only. Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as stream:
            yield stream
        draft.replace(target)
    except PermissionError:
        raise PermissionError(errno.EACCES, "The folder is read-only, or the file is in use", location) from None
    finally:
        draft.unlink(missing_ok=True)


def publishing_page(lake: Lake, location: str) -> AbstractContextManager[BinaryIO]:
    if Path(location).suffix.lower() not in ("", ".html", ".htm"):
        raise UsageError(f"The report is a web page, so end its name with .html, unlike {location}.")
    return publishing(lake, location)


def _refuse_inputs(lake: Lake, location: str) -> None:
    target, root = _real(location), _real(lake.url)
    if target.startswith(f"{root}/") and target[len(root) + 1 :].partition("/")[0] in (MANIFEST, *FOLDERS):
        raise UsageError(f"{location} is among the lake's own files. Write it somewhere else.")
    lists = [*inputs.catalog(lake), *filter(None, (head.card["labels"] for head in heads.stored(lake)))]
    if any(_same_file(location, name) for name in lists) or _is_source(lake, location):
        raise UsageError(f"{location} is one of the lake's inputs, and stays as it is. Choose another name.")


def _is_source(lake: Lake, location: str) -> bool:
    sources = lake.scan("photos", ["source"]) if location.lower().endswith(IMAGE_SUFFIXES) else ()
    return any(len(rows.filter(pc.field("source").isin([location, _real(location)]))) for _, rows in sources)


def _same_file(first: str, second: str) -> bool:
    try:
        return first == second or Path(first).samefile(second)
    except OSError:
        return False


def _real(location: str) -> str:
    return location if is_s3(location) else Path(location).resolve().as_posix()
