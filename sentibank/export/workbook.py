"""Rows as an Excel workbook, in which text is never a formula."""

import json
from typing import Any, BinaryIO

import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from sentibank.errors import UsageError
from sentibank.export import text

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15


def write_xlsx(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    if len(reader.schema) > MAX_COLUMNS:
        raise _too_much(f"{MAX_COLUMNS:,} columns")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    try:
        sheet.append([_cell(sheet, name) for name in reader.schema.names])
        for number, row in enumerate(text.rows(reader), 2):
            if number > MAX_ROWS:
                raise _too_much(f"{MAX_ROWS:,} rows")
            sheet.append([_cell(sheet, value) for value in row])
    except BaseException:
        sheet.close()  # Or openpyxl would complain about its open stream, after our message.
        raise
    book.save(stream)


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, list | dict) or (isinstance(value, int) and abs(value) >= 10**_EXACT_DIGITS):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    if len(value) > MAX_CHARACTERS:
        raise _too_much(f"{MAX_CHARACTERS:,} characters in a cell")
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
    cell.data_type = "s"
    if text.inert(value) != value:
        cell.quotePrefix = True  # It then stays text when someone edits it, too.
    return cell


def _too_much(limit: str) -> UsageError:
    return UsageError(f"A workbook holds at most {limit}. Export less, or as CSV or Parquet.")
