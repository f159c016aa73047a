"""From what the user typed to lists of rows. A new kind of source is a function that returns a `Listing`."""

import glob
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from sentibank.errors import UsageError
from sentibank.sources import files, flickr
from sentibank.sources.listing import LOOSE_IMAGES, URL, EmptySource, Listing, Row, absolute, locate
from sentibank.sources.lists import is_list, open_list
from sentibank.storage import is_s3, open_store

log = logging.getLogger(__name__)


def open_sources(
    texts: Sequence[str],
    url_column: str | None = None,
    search: flickr.FlickrSettings | None = None,
    skip_empty: bool = False,
) -> list[Listing]:
    """Check every source and read its header. Rows are read later, as a stream."""
    listings: dict[str, Listing] = {}
    loose: dict[str, Row] = {}
    for text in texts:
        try:
            opened = list(_open(text, url_column, search or flickr.FlickrSettings()))
        except EmptySource as error:
            if not skip_empty:
                raise
            log.warning(f"Skipped: {error}")
            continue
        for found in opened:
            if isinstance(found, Row):
                loose[found.source] = found
            else:
                listings[found.name] = found
    if loose:
        listings[LOOSE_IMAGES] = Listing(LOOSE_IMAGES, (), lambda _: iter(loose.values()), grows=True)
    return list(listings.values())


def _open(text: str, url_column: str | None, search: flickr.FlickrSettings) -> Iterator[Listing | Row]:
    if not text.strip():
        raise UsageError("A source is empty. Name an image, a folder, a glob or a list.")
    if text.startswith(flickr.PREFIX):
        yield from flickr.open_searches(text, search)
        return
    if URL.match(text) and not is_s3(text):
        if is_list(text):
            raise UsageError(f"Lists are read from disk or S3. Download {text} first.")
        yield locate(text, "")
        return
    location = absolute(text)
    folder, _, name = location.rpartition("/")
    if is_s3(location):
        is_file = bool(name) and is_s3(folder) and open_store(folder).stat(name) is not None
    else:
        is_file = Path(location).is_file()
    if is_file and location.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")):
        raise UsageError(f"{text} is an archive. Unpack it, and name the folder.")
    if is_file:
        yield open_list(location, url_column) if is_list(location) else locate(location, folder)
    elif Path(location).is_dir() or (is_s3(location) and not glob.has_magic(text) and _is_prefix(location)):
        yield from files.open_folder(location)
    elif not glob.has_magic(text):
        raise UsageError(f"{text} doesn't exist. A source is an image, a folder, a glob, an s3:// prefix or a list.")
    elif is_list(text):
        if not (found := [open_list(path, url_column) for path, _ in files.matches(text)]):
            raise UsageError(f"No list matches {text}.")
        yield from found
    else:
        yield files.open_glob(text)


def _is_prefix(location: str) -> bool:
    """A missing list is not an empty folder, which a nightly job would pass over. Spark names folders like lists."""
    return not is_list(location) or next(open_store(location).walk(), None) is not None
