"""The whole of `export`: a query, in list order, as a file of the format that its name tells."""

import codecs
import os
from collections.abc import Iterator
from pathlib import PurePath
from typing import BinaryIO, TextIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from sentibank.errors import UsageError
from sentibank.export import text, vectors
from sentibank.export.destination import STDOUT, publishing
from sentibank.lake.duck import BATCH_ROWS, relation, sql_errors
from sentibank.lake.lake import Lake, Location, open_lake
from sentibank.models import registry
from sentibank.models.scoring import warn_of_unscored

FORMATS = ("csv", "xlsx", "jsonl", "json", "parquet", "sentibank-json")
_TEXT_WRITERS = {"csv": text.write_csv, "jsonl": text.write_json_lines, "json": text.write_json}
_ROW_GROUP_BYTES = 64 << 20
_MEMORY_LIMIT = "2GB"


def export(
    lake: Lake | Location,
    location: Location,
    sql: str | None = None,
    format: str | None = None,
    wide: bool = False,
    model: str | None = None,
) -> int:
    """Write `results` or the rows of `sql`, and return their number."""
    lake, location = open_lake(lake), os.fspath(location)
    format = _format(location, format)
    original = format == "sentibank-json"
    if wide and original:
        raise UsageError("sentibank-json already holds every ANP. Leave out --wide.")
    with sql_errors(), publishing(lake, location) as sink, lake.connect(model) as connection:
        warn_of_unscored(lake, model)
        connection.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")
        relation(connection, sql or "FROM results").create("exported")
        rows = connection.table("exported")
        [(count,)] = rows.count("*").fetchall()
        if (wide or original) and "image_id" not in rows.columns:
            raise UsageError(f"{'--wide' if wide else format} finds features by image_id. Select that column too.")
        ids = rows["image_id"].to_arrow_table()[0].to_pylist() if wide or original else []
        if original:
            vectors.write_sentibank_json(lake, registry.load(lake, model), ids, _utf8(sink))
            return count
        if format == "xlsx":
            from sentibank.export.workbook import with_types

            rows = with_types(rows)
        reader = rows.to_arrow_reader(BATCH_ROWS)
        _write(vectors.widened(lake, registry.load(lake, model), reader, ids) if wide else reader, format, sink)
    return count


def _format(location: str, asked: str | None) -> str:
    ending = "csv" if location == STDOUT else PurePath(location).suffix[1:].replace("ndjson", "jsonl")
    if (format := (asked or ending).lower()) not in FORMATS:
        problem = f"{asked!r} is not a format" if asked else f"The name {location!r} tells no format"
        raise UsageError(f"{problem}. Pass --format with one of: {', '.join(FORMATS)}.")
    if ending.lower() in ("csv", "xlsx", "parquet") and ending.lower() != format and location != STDOUT:
        raise UsageError(f"{location} would hold {format}, and no program could open it. Change its ending.")
    return format


def _write(reader: pa.RecordBatchReader, format: str, sink: BinaryIO) -> None:
    if format in _TEXT_WRITERS:
        _TEXT_WRITERS[format](reader, _utf8(sink))
    elif format == "xlsx":
        from sentibank.export.workbook import write_xlsx

        write_xlsx(reader, sink)
    else:
        with pq.ParquetWriter(sink, reader.schema) as writer:
            for group in _row_groups(reader):
                writer.write_table(pa.Table.from_batches(group, reader.schema))


def _row_groups(reader: pa.RecordBatchReader) -> Iterator[list[pa.RecordBatch]]:
    group, size = [], 0
    for batch in reader:
        group.append(batch)
        if (size := size + batch.nbytes) > _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _utf8(sink: BinaryIO) -> TextIO:
    return cast(TextIO, codecs.getwriter("utf-8")(sink))
