"""How every writer starts: make the lake if asked, take the lease, and finish what a killed writer left."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sentibank.errors import UsageError
from sentibank.lake import lease, schemas
from sentibank.lake.forget import finish_pending
from sentibank.lake.lake import FORMAT_VERSION, MANIFEST, Lake, LakeWriter
from sentibank.storage import Store, open_store

FOLDERS = (
    *("inputs", "photos", "images", *schemas.DERIVED, "runs", schemas.STUDIES),
    *("models", "heads", "checkpoints", "staging", "tombstones", "set_aside"),
)


@contextmanager
def writing(location: Any, command: str, create: bool = False) -> Iterator[LakeWriter]:
    """Be the lake's one writer for the block. `command` is shown to any other that tries."""
    store = open_store(str(location))
    if "/runtime_resources/working_dir_files/" in f"{store.url}/":
        raise UsageError(
            f"Ray deletes {store.url} when this job ends. Give the lake an absolute path or an s3:// prefix."
        )
    if create and store.stat(MANIFEST) is None:
        _create(store)
    with lease.hold(Lake(store.url).store, command) as token:
        lake = LakeWriter(store.url, token)
        for entry in list(store.walk("staging")):
            store.delete(entry.key)
        finish_pending(lake)
        yield lake


def _create(store: Store) -> None:
    if Path(store.url).is_file():
        raise UsageError(f"{store.url} is a file; --lake takes a folder or an s3:// prefix.")
    taken = [folder for folder in FOLDERS if next(store.walk(folder), None)]
    if taken and store.stat(MANIFEST) is None:
        raise UsageError(f"{store.url} is not a lake, and has a {taken[0]}/ of its own. Give --lake a new folder.")
    store.swap(MANIFEST, None, json.dumps({"format_version": FORMAT_VERSION}).encode())
