"""A store in a folder. Files are published by rename."""

import fcntl
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from sentibank.storage.base import Entry


def stamp(status: os.stat_result) -> str:
    """The change time catches an edit that kept the size and put the modification time back."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


class LocalStore:
    def __init__(self, folder: str) -> None:
        self.url = os.path.abspath(os.path.expanduser(folder))  # noqa: PTH100, PTH111 (links stay as typed)
        self._root = Path(self.url)

    def walk(self, folder: str = "") -> Iterator[Entry]:
        return self._walk(folder.rstrip("/") + "/" if folder else "", frozenset())

    def _walk(self, prefix: str, above: frozenset[Path]) -> Iterator[Entry]:
        folder = (self._root / prefix).resolve()
        if folder in above or not folder.is_dir():
            return
        with os.scandir(folder) as found:
            names = sorted(item.name + "/" * item.is_dir() for item in found)
        for name in names:
            if name.endswith("/"):
                yield from self._walk(prefix + name, above | {folder})
            elif entry := self.stat(prefix + name):
                yield entry

    def stat(self, key: str) -> Entry | None:
        try:
            status = os.stat(f"{self.url}/{key}")  # noqa: PTH116 (once per file of a large folder)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(key, status.st_size, stamp(status))

    def read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def open(self, key: str) -> BinaryIO:
        return (self._root / key).open("rb")

    def arrow_file(self, key: str) -> pa.NativeFile:
        return pa.memory_map(str(self._root / key))

    @contextmanager
    def publish(self, key: str, fence: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
        target, draft = self._root / key, self._root / "staging" / f"{uuid.uuid4().hex}.tmp"
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with pa.OSFile(str(draft), "wb") as stream:  # Parquet writes to it without Python's lock or a copy.
                yield stream
                os.fsync(stream.fileno())
            fence()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        self._root.mkdir(parents=True, exist_ok=True)
        target, draft = self._root / key, self._root / f".{key}.next"
        with (self._root / f".{key}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (target.read_bytes() if target.exists() else None) != expected:
                return False
            with draft.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
            return True

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)
