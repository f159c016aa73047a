"""All access to files and buckets. A location is a local path or an `s3://` URL."""

from typing import BinaryIO

from sentibank.storage.base import Entry, Store
from sentibank.storage.local import LocalStore

__all__ = ["Entry", "Store", "is_s3", "open_file", "open_store", "read_bytes", "split"]


def is_s3(location: str) -> bool:
    return location[:5].lower() == "s3://"


def open_store(location: str) -> Store:
    """The folder or prefix at `location`. It need not exist yet."""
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
