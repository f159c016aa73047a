"""The `inputs` table: one file per list, replaced whole.

Every file carries the columns of all lists, so that any reader sees one schema. Its footer says which are its own.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.settings import Settings

BATCH_ROWS = 1 << 15
_FOOTER_KEY = "sentibank.list"


class Footer(Settings):
    name: str
    columns: list[str]
    digest: str
    """Of the rows as they were read, so that an unchanged list is not written again."""
    notes: dict[str, Any]
    """Kept by the source between runs: how far a Flickr search got."""


def without_clashes(names: Sequence[str], ours: Iterable[str]) -> list[str]:
    """The user's names, with `input_` before any that is one of ours in any case."""
    reserved = {name.lower() for name in ours}
    taken = reserved | {name.lower() for name in names}
    result = []
    for name in names:
        if name.lower() in reserved:
            while name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
        result.append(name)
    return result


def file_of(list_name: str) -> str:
    return schemas.file_name([list_name])


def catalog(lake: Lake) -> dict[str, tuple[Footer, pa.Schema]]:
    """Each stored list's footer and schema, by the list's name."""

    def read(name: str) -> tuple[Footer, pa.Schema]:
        file = lake.open("inputs", name)
        return Footer(**json.loads(file.metadata.metadata[_FOOTER_KEY.encode()])), file.schema_arrow

    with ThreadPoolExecutor(16) as pool:
        return {footer.name: (footer, schema) for footer, schema in pool.map(read, lake.names("inputs"))}


def united_schema(column_sets: Iterable[Sequence[str]]) -> pa.Schema:
    """Ours, then the users' columns united by name in any case."""
    united: dict[str, str] = {}
    for columns in column_sets:
        for column in columns:
            united.setdefault(column.lower(), column)
    return pa.schema([*schemas.INPUTS, *(pa.field(column, pa.string()) for column in united.values())])


def batches(lake: Lake, list_name: str) -> Iterator[pa.RecordBatch]:
    return row_groups(lake.open("inputs", file_of(list_name)))


def row_groups(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """As they were written, which bounded their size."""
    for number in range(file.num_row_groups):
        yield from file.read_row_group(number).to_batches()


def write(lake: LakeWriter, footer: Footer, rows: Iterable[pa.RecordBatch], schema: pa.Schema) -> None:
    with lake.stream("inputs", file_of(footer.name), schema) as writer:
        for batch in rows:
            own = {name.lower(): column for name, column in zip(batch.schema.names, batch.columns, strict=True)}
            columns = [own.get(field.name.lower(), pa.nulls(len(batch), field.type)) for field in schema]
            writer.write_batch(pa.record_batch(columns, schema=schema))
        writer.add_key_value_metadata({_FOOTER_KEY: footer.model_dump_json()})


def conform(lake: LakeWriter, stored: Iterable[tuple[Footer, pa.Schema]], schema: pa.Schema) -> None:
    """Bring the lists that have other columns to `schema`."""
    for footer, old_schema in stored:
        if old_schema != schema:
            write(lake, footer, batches(lake, footer.name), schema)


def sizes(lake: Lake) -> dict[str, int]:
    """The rows of each list."""
    return {name: lake.count("inputs", [file_of(name)]) for name in sorted(catalog(lake))}


def remove(lake: LakeWriter, name: str) -> None:
    """Take a list's rows and columns out of `inputs`. Its photos and scores stay."""
    lake.delete(f"inputs/{file_of(name)}.parquet")
    left = catalog(lake)
    conform(lake, left.values(), united_schema(left[other][0].columns for other in sorted(left)))


def blanked(batch: pa.RecordBatch, hidden: Sequence[bool]) -> pa.RecordBatch:
    """The `hidden` rows with nothing left but their place and their source."""
    mask, ours = pa.array(hidden, pa.bool_()), len(schemas.INPUTS)
    theirs = [pc.if_else(mask, None, column) for column in batch.columns[ours:]]
    return pa.record_batch([*batch.columns[:ours], *theirs], schema=batch.schema)
