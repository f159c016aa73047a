"""Rows as CSV or JSON, a batch at a time."""

import base64
import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa

_FORMULA = re.compile(r"[\t\r]|\s*[=@+-]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. A signed number is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def plain(value: Any) -> Any:
    """A cell in the types that JSON has."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if value is None or isinstance(value, str | int) else str(value)


def rows(batches: Iterable[pa.RecordBatch]) -> Iterator[list[Any]]:
    for batch in batches:
        columns = [_shortest(column).to_pylist() for column in batch.columns]
        yield from ([plain(value) for value in row] for row in zip(*columns, strict=True))


def _shortest(column: pa.Array) -> pa.Array:
    """A float32 of 0.1 would otherwise print as 0.10000000149011612."""
    if column.type == pa.float32():
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_list(column.type) and column.type.value_type == pa.float32():
        return column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return column


def write_csv(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return inert(value)
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value

    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(inert, reader.schema.names))
    writer.writerows(map(cell, row) for row in rows(reader))


def json_objects(reader: pa.RecordBatchReader) -> Iterator[str]:
    return (json.dumps(dict(zip(reader.schema.names, row, strict=True)), ensure_ascii=False) for row in rows(reader))


def write_json(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    """One array of objects."""
    stream.write("[")
    for index, text in enumerate(json_objects(reader)):
        stream.write(f"{',' if index else ''}\n{text}")
    stream.write("\n]\n")
