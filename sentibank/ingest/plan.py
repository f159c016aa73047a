"""A run's work, cut into batches and kept in local files. No two batches touch one file of `photos`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import schemas

_PLACE = pa.schema({"key": pa.string(), "file": pa.string(), "fetch": pa.bool_()})
WORK = pa.unify_schemas([schemas.PHOTOS, _PLACE])
"""A photo as it should stand, its `photo_key`, the file that holds it, and whether its bytes must be fetched first."""

MAX_BATCH_ROWS, _MIN_BATCH_ROWS = 512, 64


@dataclass(frozen=True)
class Plan:
    batches: Path
    """Arrow IPC, with one record batch of `WORK` rows for each entry of `hosts`."""
    hosts: list[str]
    edits: Path
    """The same for batches with nothing to fetch."""
    stored_ids: Path
    to_fetch: int


def write_plan(
    folder: Path, work: Iterable[pa.RecordBatch], to_fetch: int, fanout: int, stored_ids: np.ndarray
) -> Plan:
    """`work` also has `lane`, the host that a batch is kept to, and `unit`, which is never divided."""
    plan = Plan(folder / "batches.arrow", [], folder / "edits.arrow", folder / "ids.npy", to_fetch)
    np.save(plan.stored_ids, stored_ids)
    size = min(max(-(-to_fetch // fanout), _MIN_BATCH_ROWS), MAX_BATCH_ROWS)
    with pa.ipc.new_file(plan.batches, WORK) as batches, pa.ipc.new_file(plan.edits, WORK) as edits:
        for rows in _cut(work, size):
            files = pc.fill_null(rows["file"], schemas.file_name(rows["source"].to_pylist()))
            batch = pa.record_batch([files if name == "file" else rows[name] for name in WORK.names], WORK.names).cast(
                WORK
            )
            if batch["fetch"].true_count:
                batches.write_batch(batch)
                plan.hosts.append(rows["lane"][0].as_py())
            else:
                edits.write_batch(batch)
    return plan


def _cut(work: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    pieces: list[pa.RecordBatch] = []
    count, last_lane, last_unit = 0, None, None
    for rows in work:
        start = 0
        for index, (lane, unit) in enumerate(zip(rows["lane"].to_pylist(), rows["unit"].to_pylist(), strict=True)):
            if count and (lane != last_lane or (count >= size and unit != last_unit)):
                yield pa.concat_batches([*pieces, rows.slice(start, index - start)])
                pieces, start, count = [], index, 0
            count, last_lane, last_unit = count + 1, lane, unit
        pieces.append(rows.slice(start))
    if count:
        yield pa.concat_batches(pieces)
