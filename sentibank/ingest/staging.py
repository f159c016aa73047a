"""Streams lists into the `inputs` table, by way of local files that also tell the planner what was asked for."""

import copy
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sentibank.errors import SentibankError, UsageError
from sentibank.lake import inputs, schemas
from sentibank.lake.lake import LakeWriter
from sentibank.lake.tombstones import OWNER_COLUMNS, Tombstone
from sentibank.sources.listing import LOOSE_IMAGES, Listing, Row

_CHUNK_CHARACTERS = 32 << 20
_NOT_UNICODE = re.compile("[\ud800-\udfff]")


@dataclass
class Staged:
    files: list[Path] = field(default_factory=list)
    """Each holds the columns of `inputs` and then `STAMP`, `BARRED` and `COUNTED`."""
    barred: set[str] = field(default_factory=set)
    """Sources that a tombstone covers. Their other cells are not kept."""
    rows: int = 0
    interrupted_by: SentibankError | None = None
    """A search that failed. The lists read before it are still worth ingesting."""


STAMP, BARRED, COUNTED = " stamp", " barred", " counted"
"""No user's column starts with a space."""
_HIDDEN = pa.schema({STAMP: pa.string(), BARRED: pa.bool_(), COUNTED: pa.bool_()})


def stage(lake: LakeWriter, listings: Sequence[Listing], forgotten: Tombstone, scratch: Path) -> Staged:
    """Read every list and publish it. An unreadable list stops the run before any other is replaced."""
    stored = inputs.catalog(lake)
    columns = {name: footer.columns for name, (footer, _) in stored.items()}
    columns |= {listing.name: inputs.without_clashes(listing.columns, schemas.INPUTS.names) for listing in listings}
    schema = inputs.united_schema(columns[name] for name in sorted(columns))
    staged = Staged()

    def read(listing: Listing) -> tuple[inputs.Footer, Path]:
        notes = copy.deepcopy(stored[listing.name][0].notes) if listing.name in stored else {}
        rows = listing.rows(notes)
        if listing.grows and listing.name in stored:
            rows = _after_earlier_rows(lake, listing.name, columns[listing.name], rows)
        path, digest = scratch / f"{inputs.file_of(listing.name)}.parquet", hashlib.sha256()
        with pq.ParquetWriter(
            path, pa.unify_schemas([inputs.united_schema([columns[listing.name]]), _HIDDEN])
        ) as writer:
            for batch in _batches(listing.name, rows, writer.schema, forgotten):
                writer.write_batch(batch)
                digest.update(batch.drop_columns([STAMP, COUNTED]).serialize())
                staged.barred.update(batch["source"].filter(batch[BARRED]).to_pylist())
                staged.rows += batch[COUNTED].true_count
        return inputs.Footer(
            name=listing.name, columns=columns[listing.name], digest=digest.hexdigest(), notes=notes
        ), path

    def publish(footer: inputs.Footer, path: Path) -> None:
        if stored.get(footer.name) != (footer, schema):
            inputs.write(lake, footer, inputs.row_groups(pq.ParquetFile(path)), schema)
        stored[footer.name] = footer, schema
        staged.files.append(path)

    for result in [read(listing) for listing in listings if not listing.grows]:
        publish(*result)
    try:
        for listing in listings:
            if listing.grows:
                publish(*read(listing))
    except SentibankError as error:
        staged.interrupted_by = error
    inputs.conform(lake, stored.values(), schema)
    return staged


def _after_earlier_rows(lake: LakeWriter, name: str, columns: Sequence[str], rows: Iterator[Row]) -> Iterator[Row]:
    """The stored rows in their places, then the new ones."""
    new = {row.source: row for row in rows}

    def earlier() -> Iterator[Row]:
        for batch in inputs.batches(lake, name):
            for row in batch.rename_columns([column.lower() for column in batch.schema.names]).to_pylist():
                cells = [row.get(column) for column in columns]
                yield new.pop(row["source"], Row(row["source"], None, cells, counted=name != LOOSE_IMAGES))

    return chain(earlier(), (new[source] for source in list(new) if source in new))


def _chunk(rows: Iterator[Row], most: int) -> list[Row]:
    chunk, characters = [], 0
    for row in islice(rows, most):
        chunk.append(row)
        if (characters := characters + len(row.source) + sum(map(len, filter(None, row.cells)))) > _CHUNK_CHARACTERS:
            break
    return chunk


def _batches(name: str, rows: Iterator[Row], schema: pa.Schema, forgotten: Tombstone) -> Iterator[pa.RecordBatch]:
    theirs = [column.lower() for column in schema.names[len(schemas.INPUTS) : -len(_HIDDEN)]]
    owners = [index for index, column in enumerate(theirs) if column in OWNER_COLUMNS]
    count = 0
    while chunk := _chunk(rows, max(inputs.BATCH_ROWS // (1 + len(theirs) // 16), 64)):
        sources, stamps, cells, counted = zip(*chunk, strict=True)
        barred = [False] * len(chunk)
        if forgotten:
            barred = [
                forgotten.covers(row.source) or any(forgotten.names(row.cells[i]) for i in owners) for row in chunk
            ]
            cells = tuple([None] * len(theirs) if hidden else row for row, hidden in zip(cells, barred, strict=True))
            barred = [hidden and bool(source) for source, hidden in zip(sources, barred, strict=True)]
        numbers = range(count + 1, (count := count + len(chunk)) + 1)
        try:
            yield pa.record_batch(
                [[name] * len(chunk), numbers, sources, *zip(*cells, strict=True), stamps, barred, counted],
                schema=schema,
            )
        except UnicodeEncodeError:
            culprit = next(row for row in chunk if _NOT_UNICODE.search("".join(filter(None, [row.source, *row.cells]))))
            raise UsageError(f"{culprit.source!a} has a name or a cell that is not valid Unicode. Rename it.") from None
