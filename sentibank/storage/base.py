"""What the lake needs from a folder or a bucket."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa


class Entry(NamedTuple):
    key: str
    size: int
    stamp: str
    """Changes whenever the content may have."""


class Store(Protocol):
    """Files under one root, named by keys with slashes. A missing one raises `FileNotFoundError`."""

    url: str

    def walk(self, folder: str = "") -> Iterator[Entry]:
        """Every file below `folder`, in key order."""

    def stat(self, key: str) -> Entry | None: ...

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> BinaryIO:
        """A seekable stream over one version of the file."""

    def arrow_file(self, key: str) -> pa.NativeFile:
        """The same for Arrow, without copies where that is possible."""

    def publish(self, key: str, fence: Callable[[], None] = ...) -> AbstractContextManager[BinaryIO]:
        """Write a file that appears whole or not at all. `fence` runs at the last moment and may raise to stop it."""

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        """Write `data` only if the file now holds `expected` (None: it doesn't exist), atomically."""

    def delete(self, key: str) -> None:
        """Remove a file if it is there."""
