"""From one source to its checked bytes, wherever they are: on disk, on S3 or behind a URL."""

import asyncio
import os
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sentibank.download.budget import Share
from sentibank.download.client import Downloader, too_many_bytes
from sentibank.download.pacing import Pacing
from sentibank.images.decode import BadImage
from sentibank.images.examine import StoredImage, examine
from sentibank.images.quarantine import Quarantine
from sentibank.ingest.settings import IngestSettings
from sentibank.sources.listing import URL
from sentibank.storage import is_s3, open_file

_INLINE_BYTES = 1 << 20
"""Smaller JPEGs decode in about a millisecond, which is less than a thread would cost."""


class Fetcher:
    """Make and use it inside one event loop."""

    def __init__(self, settings: IngestSettings, pacer: Pacing) -> None:
        self._settings = settings
        self._downloader = Downloader(settings, settings.max_bytes, pacer)
        self._quarantine = Quarantine()
        self._decoder = ThreadPoolExecutor(1)  # One large picture in memory at a time.

    async def fetch(self, source: str, share: Share, suspect: bool = False) -> StoredImage:
        """Raise `BadImage` with the photo's status unless `source` gives a whole image."""
        if not source:
            raise BadImage("unreadable", "the row names no image")
        on_the_web = URL.match(source) and not is_s3(source)
        data = await (self._downloader.fetch if on_the_web else self._read)(source, share)
        loop, limit = asyncio.get_running_loop(), self._settings.max_megapixels
        if suspect:
            return await loop.run_in_executor(self._decoder, self._quarantine.call, examine, data, limit)
        if len(data) < _INLINE_BYTES and data.startswith(b"\xff\xd8"):
            return examine(data, limit)
        return await loop.run_in_executor(self._decoder, examine, data, limit)

    async def _read(self, location: str, share: Share) -> bytes:
        async def call(function: Callable[..., Any], *arguments: Any) -> Any:
            return await asyncio.to_thread(function, *arguments) if is_s3(location) else function(*arguments)

        await asyncio.sleep(0)
        try:
            if not is_s3(location) and not stat.S_ISREG(Path(location).stat().st_mode):
                raise BadImage("unreadable", "not a regular file")
            with await call(open_file, location) as stream:
                if (size := stream.seek(0, os.SEEK_END)) > self._settings.max_bytes:
                    raise too_many_bytes(self._settings.max_bytes)
                await share.take(size)
                stream.seek(0)
                return await call(stream.read)
        except (FileNotFoundError, NotADirectoryError):
            raise BadImage("gone", "no such file") from None
        except ValueError:
            raise BadImage("unreadable", "not a valid path") from None
        except OSError as error:
            raise BadImage("retry", error.strerror or "the file can't be read") from None

    async def close(self) -> None:
        await self._downloader.close()
        self._quarantine.close()
