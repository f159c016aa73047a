"""A store under an S3 prefix, on boto3 and its credential chain. Files are built first, then uploaded."""

import errno
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO, cast

import boto3
import pyarrow as pa
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ProfileNotFound

from sentibank.errors import UsageError
from sentibank.storage.base import Entry

_IN_MEMORY_BYTES = 256 << 20


@cache
def _client() -> Any:
    """Standard retries back off on SlowDown and 5xx; `AWS_MAX_ATTEMPTS` overrides their number."""
    try:
        session = boto3.Session()
        attempts = session._session.get_config_variable("max_attempts") or 6
        retries = {"mode": "standard", "total_max_attempts": attempts}
        return session.client("s3", config=Config(retries=retries, max_pool_connections=64, connect_timeout=10))
    except (ValueError, ProfileNotFound) as error:
        raise UsageError(f"An AWS_ variable or ~/.aws/config holds a wrong value: {error}") from None


class _Conflict(OSError):
    """A conditional request found another version."""


@contextmanager
def _as_os_errors(url: str) -> Iterator[None]:
    try:
        yield
    except NoCredentialsError:
        raise PermissionError(errno.EACCES, "No AWS credentials found; set them as for the AWS CLI", url) from None
    except ClientError as error:
        code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"].get("HTTPStatusCode")
        if status == 404:
            raise FileNotFoundError(
                errno.ENOENT, "No such bucket" if code == "NoSuchBucket" else "No such object", url
            ) from None
        if status in (409, 412):
            raise _Conflict(errno.ESTALE, "The object changed while it was in use; run again", url) from None
        raise OSError(errno.EACCES if status == 403 else errno.EIO, f"S3 answered {code}", url) from None
    except BotoCoreError as error:
        raise OSError(errno.EIO, f"S3 can't be reached ({type(error).__name__})", url) from None


class S3Store:
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url[5:].rstrip("/").partition("/")
        if not self._bucket:
            raise UsageError(f"{url} names no bucket; write s3://bucket/prefix.")
        self._prefix = prefix + "/" if prefix else ""
        self.url = f"s3://{self._bucket}/{prefix}".rstrip("/")

    def _call(self, method: str, key: str, **options: Any) -> dict[str, Any]:
        with _as_os_errors(f"{self.url}/{key}"):
            reply = getattr(_client(), method)(Bucket=self._bucket, Key=self._prefix + key, **options)
            return reply | {"Body": reply["Body"].read()} if "Body" in reply else reply

    def walk(self, folder: str = "") -> Iterator[Entry]:
        prefix = self._prefix + (folder.rstrip("/") + "/" if folder else "")
        with _as_os_errors(self.url):
            for page in _client().get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield Entry(item["Key"][len(self._prefix) :], item["Size"], item["ETag"])

    def stat(self, key: str) -> Entry | None:
        try:
            reply = self._call("head_object", key)
        except FileNotFoundError:
            return None
        return Entry(key, reply["ContentLength"], reply["ETag"])

    def read(self, key: str) -> bytes:
        return self._call("get_object", key)["Body"]

    def open(self, key: str) -> BinaryIO:
        return io.BufferedReader(self._ranges(key), 1 << 20)

    def arrow_file(self, key: str) -> pa.NativeFile:
        return pa.PythonFile(self._ranges(key), "r")

    def _ranges(self, key: str) -> "_Ranges":
        if (entry := self.stat(key)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such object", f"{self.url}/{key}")
        return _Ranges(entry.size, lambda span: self._call("get_object", key, Range=span, IfMatch=entry.stamp)["Body"])

    @contextmanager
    def publish(self, key: str, fence: Callable[[], None] = lambda: None) -> Iterator[BinaryIO]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as draft:
            yield cast(BinaryIO, draft)
            draft.seek(0)
            fence()
            self._call("put_object", key, Body=draft)

    def swap(self, key: str, expected: bytes | None, data: bytes) -> bool:
        condition = {"IfNoneMatch": "*"}
        if expected is not None:
            current = self._call("get_object", key)
            if current["Body"] != expected:
                return False
            condition = {"IfMatch": current["ETag"]}
        try:
            self._call("put_object", key, Body=data, **condition)
        except _Conflict:  # A retry after a lost reply conflicts with its own first write.
            return self.stat(key) is not None and self.read(key) == data
        return True

    def delete(self, key: str) -> None:
        self._call("delete_object", key)


class _Ranges(io.RawIOBase):
    """A seekable stream made of range requests."""

    def __init__(self, size: int, get: Callable[[str], bytes]) -> None:
        self._size, self._get, self._position = size, get, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        data = self._get(f"bytes={self._position}-{end - 1}") if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0))
