"""Rows as an Excel workbook, in which text is never a formula."""

from datetime import date, datetime
from typing import Any, BinaryIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from sentibank.errors import UsageError
from sentibank.export import text
from sentibank.lake.duck import identifier

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"

_DAY = r"(19\d[1-9]|19[1-9]0|2\d\d\d)-\d\d-\d\d"
_EVERY_CELL = {
    "DOUBLE": r"""regexp_full_match(cell, '-?(0|[1-9]\d{0,10})(\.\d+)?') AND cell <> '-0'
        AND length(ltrim(replace(cell, '.', ''), '-0')) <= 17""",
    "DATE": f"regexp_full_match(cell, '{_DAY}') AND TRY_CAST(cell AS DATE) NOTNULL",
    "TIMESTAMP": rf"regexp_full_match(cell, '{_DAY}( \d\d:\d\d:\d\d)?') AND TRY_CAST(cell AS TIMESTAMP) NOTNULL",
}
"""When a column of text is a type's plain spelling. Codes such as 0042 and long ids are not."""
_LIKE_VERSIONS = r"bool_or(regexp_matches(cell, '\.\d+0$')) AND count(DISTINCT length(split_part(cell, '.', 2))) > 1"
"""1.10 beside 1.9, unlike 1.10 beside 1.90."""


def with_types(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """A lake keeps a user's numbers and dates as text, and a spreadsheet can't add or sort those."""
    if rows.count("*").fetchall()[0][0] >= MAX_ROWS:
        raise _too_much(f"{MAX_ROWS:,} rows")

    def typed(name: str, kind: Any) -> str:
        if str(kind) != "VARCHAR":
            return name
        cells = rows.project(f"nullif({name}, '') AS cell").filter("cell NOTNULL")
        tests = (f"bool_and({test})" for test in _EVERY_CELL.values())
        [(versions, *fits)] = cells.aggregate(", ".join([_LIKE_VERSIONS, *tests])).fetchall()
        cast = next((cast for cast, fit in zip(_EVERY_CELL, fits, strict=True) if fit and not versions), None)
        return f"nullif({name}, '')::{cast} AS {name}" if cast else name

    return rows.project(", ".join(map(typed, map(identifier, rows.columns), rows.types)))


def write_xlsx(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    if len(reader.schema) > MAX_COLUMNS:
        raise _too_much(f"{MAX_COLUMNS:,} columns")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    try:
        sheet.append(_cells(sheet, pa.array(reader.schema.names)))
        for batch in reader:
            for row in zip(*(_cells(sheet, column) for column in batch.columns), strict=True):
                sheet.append(row)
    except BaseException:
        sheet.close()  # Or openpyxl would complain about its open stream, after our message.
        raise
    book.save(stream)


def _cells(sheet: Any, column: pa.Array) -> list[Any]:
    if pa.types.is_nested(column.type):
        column = text.json_texts(column)
    if not pa.types.is_string(column.type):
        return [_text_cell(sheet, cell) if isinstance(cell, str) else cell for cell in map(_value, text.values(column))]
    if (pc.max(pc.utf8_length(column)).as_py() or 0) > MAX_CHARACTERS:
        raise _too_much(f"{MAX_CHARACTERS:,} characters in a cell")
    column = pc.replace_substring_regex(column, _NOT_IN_XML, "\N{REPLACEMENT CHARACTER}")
    risky = pc.or_(text.is_formula(column), pc.starts_with(column, "#"))  # openpyxl takes #N/A for an error.
    pairs = zip(column.to_pylist(), risky.to_pylist(), strict=True)
    return [_text_cell(sheet, cell) if is_risky else cell for cell, is_risky in pairs]


def _value(value: Any) -> Any:
    """Excel has no time zones, and no more than fifteen digits."""
    if isinstance(value, date) and not (isinstance(value, datetime) and value.tzinfo) and value.year > 1900:
        return value
    value = text.plain(value)
    return str(value) if isinstance(value, int) and abs(value) >= 10**_EXACT_DIGITS else value


def _text_cell(sheet: Any, value: str) -> Any:
    cell = WriteOnlyCell(sheet, value)
    cell.data_type, cell.quotePrefix = "s", True  # It then stays text when someone edits it, too.
    return cell


def _too_much(limit: str) -> UsageError:
    return UsageError(f"A workbook holds at most {limit}. Export less, or as CSV or Parquet.")
