"""One batch of the plan: fetch each photo once, publish the new images, then the photos that name them."""

import asyncio
import socket
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from sentibank.download.budget import Budget, Share
from sentibank.download.client import NotTried
from sentibank.errors import SentibankError
from sentibank.images.decode import BadImage
from sentibank.images.examine import StoredImage
from sentibank.ingest.coordinator import Coordinator
from sentibank.ingest.fetching import Fetcher
from sentibank.ingest.settings import IngestSettings
from sentibank.lake import photos, schemas, tombstones
from sentibank.lake.forget import forgotten_photo
from sentibank.lake.lake import IMAGES_PER_ROW_GROUP, LakeWriter
from sentibank.lake.runs import FRESH_CAUSE

Photo = dict[str, Any]

_AT_ONCE = 48
_SHARD_BYTES = 128 << 20
_FLUSH_SECONDS, _FLUSH_IMAGES, _LONGEST_HOLD_SECONDS = 60.0, 128, 900.0
"""A slow batch publishes as it goes, so that a kill loses little. Shards are never merged, so it waits for a few."""


class Ingester:
    """Works on any number of batches at once, inside one event loop."""

    def __init__(
        self, lake: LakeWriter, settings: IngestSettings, coordinator: Coordinator, beside_driver: bool
    ) -> None:
        self._beside_driver = beside_driver
        self._lake, self._settings, self._coordinator = lake, settings, coordinator
        self._forgotten_ids = tombstones.everything_forgotten(lake).image_ids
        self._fetcher = Fetcher(settings, coordinator)
        self._budget = Budget()

    async def close(self) -> None:
        await self._fetcher.close()

    async def ingest(self, ticket: int, suspect: bool, advance: Callable[[int], None]) -> Counter[str]:
        """Counts of what was `tried`, what `failed`, and so on. `suspect`: a worker has died on this batch."""
        batch = await self._coordinator.start(ticket)
        done: list[Photo] = []
        twins: defaultdict[str, list[Photo]] = defaultdict(list)
        for row in batch.to_pylist():
            (twins[row["key"]] if row["fetch"] else done).append(row)
        images: dict[str, StoredImage] = {}
        counts: Counter[str] = Counter()
        loop, publishing = asyncio.get_running_loop(), asyncio.Lock()
        held_bytes, flushed_at = 0, loop.time()

        async def flush() -> None:
            nonlocal done, images, held_bytes, flushed_at
            rows, fetched, done, images, held_bytes, flushed_at = done, images, [], {}, 0, loop.time()
            async with publishing:
                granted = await self._coordinator.claim(ticket, list(fetched))
                await asyncio.to_thread(publish, self._lake, [fetched[image_id] for image_id in granted], rows)
                counts["new_images"] += len(granted)

        async def work(queue: Iterator[list[Photo]], share: Share) -> None:
            nonlocal held_bytes
            for rows in queue:
                image = await self._settle(rows, share, suspect, counts)
                done.extend(rows)
                advance(len(rows))
                if image is not None:
                    images[image.image_id] = image
                    held_bytes += len(image.bytes)
                patience = _FLUSH_SECONDS if len(images) >= _FLUSH_IMAGES else _LONGEST_HOLD_SECONDS
                if held_bytes > _SHARD_BYTES or loop.time() > flushed_at + patience:
                    await flush()
                async with publishing:  # Fetching waits for slow storage, which bounds memory.
                    image = None
                share.release()

        queue, shares = iter(twins.values()), [Share(self._budget) for _ in range(_AT_ONCE)]
        try:
            async with asyncio.TaskGroup() as workers:
                for share in shares:
                    workers.create_task(work(queue, share))
        except ExceptionGroup as failures:
            for share in shares:
                share.release()
            raise failures.exceptions[0] from None
        await flush()
        await self._coordinator.finish(ticket)
        return counts

    async def _settle(
        self, rows: Sequence[Photo], share: Share, suspect: bool, counts: Counter[str]
    ) -> StoredImage | None:
        """Give a status to the URLs of one photo. The first that gives an image serves them all."""
        failures = []
        counts["tried"] += len(rows)
        counts["fresh"] += sum(row["status"] is None for row in rows)
        for row in rows:
            try:
                image = await self._fetcher.fetch(row["source"], share, suspect)
            except BadImage as error:
                if error.status == "gone" and row["stamp"] and row["source"][0] == "/" and not self._beside_driver:
                    raise SentibankError(
                        f"A worker on {socket.gethostname()} can't see {row['source']}. "
                        "Put the images on S3, or on a disk that every node mounts at the same path."
                    ) from None
                failures.append(error.with_traceback(None))
                continue
            if image.image_id in self._forgotten_ids:
                counts["forgotten"] += len(rows)
                for twin in rows:
                    twin.update(dict.fromkeys(schemas.PHOTOS.names) | forgotten_photo(twin["source"]))
                return None
            for twin in rows:
                _update(twin, status="ok", image_id=image.image_id)
            return image
        counts["failed"] += len(rows)
        for row, failure in zip(rows, failures, strict=True):
            counts.update(fresh_failed=row["status"] is None, to_retry=failure.status == "retry")
            counts[FRESH_CAUSE + failure.reason] += row["status"] is None
            counts.update(skipped=isinstance(failure, NotTried))
            self._fail(row, failure)
        return None

    def _fail(self, row: Photo, failure: BadImage) -> None:
        status, reason, tries = failure.status, failure.reason, None
        if status == "retry":
            tries = (row["tries"] or 0) + (not isinstance(failure, NotTried))
            if tries >= self._settings.give_up_after:
                status, reason = "gone", f"gave up after {tries} runs (--give-up-after): {reason}"
        limits = self._settings.limits if status in ("refused", "too_large") else None
        _update(row, status=status, reason=reason, tries=tries, limits=limits)


def _update(row: Photo, **outcome: Any) -> None:
    """A file that changed leaves its old bytes in the lake; `earlier_ids` lets `forget` find them."""
    if row["image_id"] not in (None, outcome.get("image_id")):
        row["earlier_ids"] = sorted({*(row["earlier_ids"] or ()), row["image_id"]})
    row.update(dict.fromkeys(("reason", "image_id", "tries", "limits")) | outcome | {"ingested_at": schemas.now()})


def publish(lake: LakeWriter, images: Sequence[StoredImage], rows: Sequence[Photo]) -> None:
    if images:
        shard = schemas.file_name(image.image_id for image in images)
        with lake.stream("images", shard, schemas.IMAGES) as writer:
            for start in range(0, len(images), IMAGES_PER_ROW_GROUP):  # Small buffers are reused; fresh pages are slow.
                columns = zip(*images[start : start + IMAGES_PER_ROW_GROUP], strict=True)
                writer.write_table(pa.table(list(columns), schema=schemas.IMAGES))
    by_file: defaultdict[str, list[Photo]] = defaultdict(list)
    for row in rows:
        by_file[row["file"]].append(row)
    for name, changed in by_file.items():
        photos.upsert(lake, name, changed)
