"""`report`: a lake as one page that works offline."""

from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags

app = typer.Typer()


@app.command()
def report(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A path or an s3:// URL.")] = "report.html",
    lake: options.Lake = DEFAULT_LAKE,
    by: Annotated[str | None, typer.Option(help="Compare the classes, numbers or dates of this column.")] = None,
    where: options.Where = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.", show_default="Image sentiment")] = None,
    sample: Annotated[int | None, typer.Option(help="Images in the gallery.", show_default="192")] = None,
    kind: Annotated[str | None, typer.Option(metavar="classes|number|date", help="What --by holds.")] = None,
    period: Annotated[str | None, typer.Option(help="day, week, month, quarter or year, for dates.")] = None,
    date_order: Annotated[str | None, typer.Option(metavar="dmy|mdy", help="How to read 01/02/2024.")] = None,
    decimal: options.Decimal = None,
    model: options.Model = None,
) -> None:
    """Write one self-contained HTML page of distributions, ANPs, comparisons and a gallery."""
    from sentibank.lake.lake import Lake
    from sentibank.report.assemble import write_report
    from sentibank.report.settings import ReportSettings

    settings = from_flags(ReportSettings, **{name: context.params[name] for name in ReportSettings.model_fields})
    write_report(Lake(lake), file, settings)
    if file != "-":
        print(f"Wrote {file}")
