"""All access to files and buckets. A location is a local path or an `s3://` URL."""

import re
from typing import BinaryIO

from sentibank.errors import UsageError
from sentibank.storage.base import Entry, Store
from sentibank.storage.local import LocalStore

__all__ = ["SCHEME", "Entry", "Store", "check_location", "is_s3", "open_file", "open_store", "read_bytes", "split"]

SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/+")


def is_s3(location: str) -> bool:
    return location[:5].lower() == "s3://"


def check_location(location: str) -> None:
    """Another scheme, or an unset variable, would otherwise quietly become a local folder."""
    if not location.strip():
        raise UsageError("A location is empty. Name a path or an s3:// prefix.")
    if (scheme := SCHEME.match(location)) and not is_s3(location):
        raise UsageError(f"A location starts with {scheme[0]}. Only local paths and s3:// can be used.")


def open_store(location: str) -> Store:
    """The folder or prefix at `location`. It need not exist yet."""
    check_location(location)
    if is_s3(location):
        from sentibank.storage.s3 import S3Store  # GPU hosts may have no boto3.

        return S3Store(location)
    return LocalStore(location)


def open_file(location: str) -> BinaryIO:
    """A seekable stream over one file."""
    store, key = split(location)
    return store.open(key)


def read_bytes(location: str) -> bytes:
    store, key = split(location)
    return store.read(key)


def split(location: str) -> tuple[Store, str]:
    """The folder of a file, and its name there."""
    folder, slash, name = location.rpartition("/")
    return open_store(folder + slash or "."), name
