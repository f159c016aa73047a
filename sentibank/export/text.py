"""Rows as CSV or JSON, a batch at a time."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = re.compile(r"[\t\r]|\s*[=@+-]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
"""Some spreadsheets split at semicolons and tabs, and would find a formula after one."""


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
    stream.write(",".join(map(_csv_cell, reader.schema.names)) + "\n")
    for batch in reader:
        lines = pc.binary_join_element_wise(*map(_csv_column, batch.columns), ",", null_handling="replace")
        stream.write("".join((line or '""') + "\n" for line in lines.to_pylist()))


def _csv_column(column: pa.Array) -> pa.Array:
    """Arrow prints the numbers, of which a wide table has millions."""
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    return pa.array([_csv_cell(plain(value)) for value in _shortest(column).to_pylist()], pa.string())


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    text = inert(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def json_objects(reader: pa.RecordBatchReader) -> Iterator[str]:
    names = reader.schema.names
    return (json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows(reader))


def write_json_lines(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    for text in json_objects(reader):
        stream.write(f"{text}\n")


def write_json(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    """One array of objects."""
    stream.write("[")
    for index, text in enumerate(json_objects(reader)):
        stream.write(f"{',' if index else ''}\n{text}")
    stream.write("\n]\n")
