"""`query`: SQL over the lake's tables."""

import io
import logging
import re
import sys
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE
from jobs.output import print_table

if TYPE_CHECKING:
    import pyarrow as pa

app = typer.Typer()
log = logging.getLogger(__name__)

_TABLE_ROWS = 2000


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option(case_sensitive=False, help="How to print the rows.")]


@app.command()
def query(
    sql: Annotated[str, typer.Argument(help="DuckDB SQL. `SHOW TABLES` lists the tables; start with `FROM results`.")],
    lake: options.Lake = DEFAULT_LAKE,
    model: options.Model = None,
    format: FormatOption = Format.table,
) -> None:
    """Run SQL over the lake's tables."""
    from sentibank.lake.duck import sql_errors, stream
    from sentibank.lake.lake import Lake
    from sentibank.models.scoring import warn_of_unscored

    opened = Lake(lake)
    if re.search(r"\b(sentiment|polarity|emotion|top_anps|scores)\b", sql, re.IGNORECASE):
        warn_of_unscored(opened, model)
    with sql_errors(), opened.connect(model) as connection:
        print_rows(stream(connection, sql), format)


def print_rows(reader: "pa.RecordBatchReader", format: Format) -> None:
    from sentibank.export import text

    if format is not Format.table and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # Whatever the locale: it is a file for another program.
    if format is Format.csv:
        text.write_csv(reader, sys.stdout)
    elif format is Format.json:
        text.write_json(reader, sys.stdout)
    else:
        rows = list(islice(text.rows(reader), _TABLE_ROWS + 1))
        print_table(reader.schema.names, rows[:_TABLE_ROWS])
        if len(rows) > _TABLE_ROWS:
            log.warning(f"Only the first {_TABLE_ROWS:,} rows are shown; --format csv prints them all.")
