"""Rows as CSV or JSON, a batch at a time."""

import base64
import json
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from sentibank.prefetch import prefetched

_MOST_THREADS = 4
_FORMULA = r"^([\t\r]|[\s\v\x1c-\x1f\x85\pZ]*[=@+-])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'
"""Some spreadsheets split at semicolons and tabs, and would find a formula after one."""
_NEEDS_ESCAPES = r'["\\\x00-\x1f]'


def is_formula(texts: pa.Array) -> pa.Array:
    """Which texts a spreadsheet would run. A signed number is none."""
    return pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER))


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


def values(column: pa.Array) -> list[Any]:
    """As Python's own. A float32 of 0.1 would otherwise become 0.10000000149011612."""
    if column.type == pa.float32():
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_list(column.type) and column.type.value_type == pa.float32():
        column = column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return column.to_pylist()


def rows(batches: Iterable[pa.RecordBatch]) -> Iterator[list[Any]]:
    for batch in batches:
        yield from (list(map(plain, row)) for row in zip(*map(values, batch.columns), strict=True))


def write_csv(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    stream.write(",".join(_csv_texts(pa.array(reader.schema.names)).to_pylist()) + "\n")
    for lines in _printed(reader, _csv_lines):
        stream.write(lines + "\n")


def write_json_lines(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    for lines in _printed(reader, lambda batch: "\n".join(_json_objects(batch))):
        stream.write(lines + "\n")


def write_json(reader: pa.RecordBatchReader, stream: TextIO) -> None:
    """One array of objects."""
    stream.write("[")
    for index, lines in enumerate(_printed(reader, lambda batch: ",\n".join(_json_objects(batch)))):
        stream.write(f"{',' if index else ''}\n{lines}")
    stream.write("\n]\n")


def _printed(reader: pa.RecordBatchReader, print_batch: Callable[[pa.RecordBatch], str]) -> Iterator[str]:
    with ThreadPoolExecutor(threads := min(pa.cpu_count(), _MOST_THREADS)) as pool:
        yield from prefetched(pool, print_batch, filter(len, reader), threads)


def json_texts(column: pa.Array) -> pa.Array:
    """Each cell as JSON, or null. Arrow prints the common types, of which a large table has millions of cells."""
    kind = column.type
    if pa.types.is_floating(kind):
        texts = pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
        return _replace(texts, pc.equal(column, pc.floor(column)), lambda whole: _each(whole.cast(pa.float64())))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.string())
    if pa.types.is_string(kind):
        odd = pc.match_substring_regex(column, _NEEDS_ESCAPES).fill_null(False)
        return pc.replace_with_mask(_between('"', column, '"'), odd, _each(column.filter(odd)))
    if pa.types.is_list(kind):
        items = pa.ListArray.from_arrays(column.offsets, json_texts(column.values).fill_null("null"))
        return pc.if_else(column.is_valid(), _between("[", pc.binary_join(items, ", "), "]"), None)
    if pa.types.is_temporal(kind):
        distinct = column.dictionary_encode()
        return _each(distinct.dictionary).take(distinct.indices)
    return _each(column)


def _json_objects(batch: pa.RecordBatch) -> list[str]:
    keys = (json.dumps(name, ensure_ascii=False) for name in batch.schema.names)
    members = [
        _between(f"{key}: ", json_texts(column).fill_null("null"), "")
        for key, column in zip(keys, batch.columns, strict=True)
    ]
    return _between("{", pc.binary_join_element_wise(*members, ", "), "}").to_pylist()


def _csv_lines(batch: pa.RecordBatch) -> str:
    lines = pc.binary_join_element_wise(*map(_csv_texts, batch.columns), ",", null_handling="replace")
    return "\n".join(line or '""' for line in lines.to_pylist())


def _csv_texts(column: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run gets a leading apostrophe. Lists are JSON."""
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    if not pa.types.is_string(column.type):
        column = json_texts(column)
        column = _replace(column, pc.starts_with(column, '"'), _unquoted)
    column = _replace(column, is_formula(column), lambda texts: _between("'", texts, ""))
    quoted = pc.match_substring_regex(column, _NEEDS_QUOTES)
    return _replace(column, quoted, lambda texts: _between('"', pc.replace_substring(texts, '"', '""'), '"'))


def _each(column: pa.Array) -> pa.Array:
    cells = map(plain, values(column))
    return pa.array([None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells], pa.string())


def _unquoted(texts: pa.Array) -> pa.Array:
    distinct = texts.dictionary_encode()
    return pa.array(map(json.loads, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def _between(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, texts, after, "")


def _replace(texts: pa.Array, where: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    where = where.fill_null(False)
    return pc.replace_with_mask(texts, where, change(texts.filter(where))) if where.true_count else texts
