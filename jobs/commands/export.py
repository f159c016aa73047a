"""`export`: results as a file for another program."""

import logging
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE
from jobs.output import counted

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def export(
    file: Annotated[str, typer.Argument(help="A path, an s3:// URL, or - for standard output.")] = "-",
    lake: options.Lake = DEFAULT_LAKE,
    sql: Annotated[str | None, typer.Option(help="The query to export.", show_default="FROM results")] = None,
    format: Annotated[
        str | None,
        typer.Option(help="csv, xlsx, jsonl, json, parquet or sentibank-json.", show_default="by the file's ending"),
    ] = None,
    wide: Annotated[bool, typer.Option("--wide", help="Add one named column for each ANP.")] = False,
    model: options.Model = None,
) -> None:
    """Write your list with its scores, or any query, as a file."""
    from sentibank.export.files import export
    from sentibank.lake.lake import Lake

    count = export(Lake(lake), file, sql, format, wide, model)
    if file != "-":
        log.info(f"Wrote {counted(count, 'row')} to {file}")
