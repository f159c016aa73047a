"""What has been forgotten. Tombstones hold hashes only, so they name no person and no URL."""

import hashlib
import json
from collections.abc import Iterator

from sentibank.download.urls import photo_key
from sentibank.lake.lake import Lake
from sentibank.settings import Settings

OWNER_COLUMNS = ("owner", "owner_name")
PENDING, DONE = "tombstones/pending", "tombstones/done"


class Tombstone(Settings):
    sources: frozenset[str] = frozenset()
    owners: frozenset[str] = frozenset()
    image_ids: frozenset[str] = frozenset()
    strays: frozenset[str] = frozenset()
    """Images of a killed ingest, which no photo names. They may be anyone's, so they go too, but may come back."""
    renamed_groups: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """A group is named after its first member. If that goes, another member takes its place."""

    def __bool__(self) -> bool:
        return bool(self.sources or self.owners or self.image_ids)

    def covers(self, source: str) -> bool:
        """Rows that name no image all have the empty source, and nothing else in common."""
        return bool(source) and source_hash(source) in self.sources

    def names(self, owner: str | None) -> bool:
        return owner is not None and owner_hash(owner) in self.owners


def source_hash(source: str) -> str:
    """Equal for all the URLs of one Flickr photo."""
    return hashlib.sha256(photo_key(source).encode()).hexdigest()


def owner_hash(owner: str) -> str:
    return hashlib.sha256(owner.strip().casefold().encode()).hexdigest()


def stored(lake: Lake, folder: str) -> Iterator[tuple[str, Tombstone]]:
    for entry in list(lake.store.walk(folder)):
        yield entry.key, Tombstone(**json.loads(lake.store.read(entry.key)))


def everything_forgotten(lake: Lake) -> Tombstone:
    found = [tombstone for _, tombstone in stored(lake, "tombstones")]
    fields = ("sources", "owners", "image_ids")
    return Tombstone.model_validate(
        {name: frozenset().union(*(getattr(one, name) for one in found)) for name in fields}
    )
