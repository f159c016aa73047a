"""The bytes and lines of a list, compressed or not, with every failure to read it told as a wrong call."""

import bz2
import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast
from zipfile import BadZipFile

import pyarrow as pa

from sentibank.errors import UsageError
from sentibank.storage import is_s3, open_file
from sentibank.text import open_text

MAX_LINE_CHARACTERS = 1 << 22
csv.field_size_limit(MAX_LINE_CHARACTERS)


def suffix(location: str) -> str:
    """The ending that tells the format: `.csv` for `a.CSV.gz`. Empty if there is none."""
    name = location.rpartition("/")[2].lower().removesuffix(".gz").removesuffix(".bz2")
    return name[name.rindex(".") :] if "." in name else ""


@contextmanager
def open_bytes(location: str) -> Iterator[BinaryIO]:
    try:
        with open_file(location) as stream:
            if location.lower().endswith(".gz"):
                yield cast(BinaryIO, gzip.open(stream))  # noqa: SIM115 (closed with the stream below it)
            else:
                yield cast(BinaryIO, bz2.open(stream)) if location.lower().endswith(".bz2") else stream  # noqa: SIM115
    except UnicodeError as error:
        raise UsageError(f"{location} is not all in one text encoding ({error}). Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, BadZipFile, pa.ArrowInvalid) as error:
        if is_s3(location) and getattr(error, "filename", None):
            raise
        raise UsageError(f"Can't read {location}: {getattr(error, 'strerror', None) or error}.") from None


def lines(location: str) -> Iterator[str]:
    with open_bytes(location) as stream:
        text = open_text(stream)
        while line := text.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
                raise UsageError(
                    f"{location} is not a text list, or has a line of over {MAX_LINE_CHARACTERS:,} characters."
                )
            yield line
