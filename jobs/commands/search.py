"""`search`: the images that best match an ANP, a phrase or an example."""

import logging
from contextlib import nullcontext
from itertools import chain
from typing import Annotated

import typer

from jobs import options
from jobs.commands.query import Format, FormatOption, print_rows
from jobs.options import DEFAULT_LAKE
from sentibank.errors import UsageError

app = typer.Typer()
log = logging.getLogger(__name__)

_TABLE_COLUMNS = ["rank", "score", "region", "sentiment", "emotion", "source"]


@app.command()
def search(
    query: Annotated[str | None, typer.Argument(help="An ANP, an image or any words.", show_default=False)] = None,
    anp: Annotated[str | None, typer.Option(help="Rank by this pair's probability.")] = None,
    text: Annotated[str | None, typer.Option(help="Rank by likeness to these words.")] = None,
    image: Annotated[str | None, typer.Option(help="Rank by likeness to this file or image_id.")] = None,
    lake: options.Lake = DEFAULT_LAKE,
    where: options.Where = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most hits to show.")] = 20,
    sheet: Annotated[str | None, typer.Option(help="Also write a contact sheet: .html, .png or .jpg.")] = None,
    regions: options.Regions = False,
    format: FormatOption = Format.table,
    model: options.Model = None,
) -> None:
    """Find images by ANP, by free text or by example, one for each group of near-duplicates."""
    from sentibank.export.destination import publishing
    from sentibank.lake.duck import sql_errors
    from sentibank.lake.lake import Lake
    from sentibank.models import registry
    from sentibank.models.scoring import warn_of_unscored
    from sentibank.search import queries
    from sentibank.search.hits import best_hits
    from sentibank.search.ranking import rank, rank_regions
    from sentibank.search.sheet import sheet_format, write_sheet

    kinds = {queries.by_anything: query, queries.by_anp: anp, queries.by_text: text, queries.by_image: image}
    if len(given := [(kind, words) for kind, words in kinds.items() if words and words.strip()]) != 1:
        raise UsageError("Say one thing to look for: an ANP, words in quotes or an image, as in `search happy_dog`.")
    [(kind, words)], picture_format = given, sheet_format(sheet, limit) if sheet else ""
    chosen = registry.load(opened := Lake(lake), model)
    warn_of_unscored(opened, chosen.id)
    with (
        sql_errors(),
        publishing(opened, sheet) if sheet else nullcontext() as sink,
        opened.connect(chosen.id) as connection,
    ):
        wanted = kind(opened, chosen, words)
        ranking = chain(rank_regions(opened, chosen, wanted) if regions else (), rank(opened, chosen, wanted))
        hits = best_hits(connection, ranking, limit, where)
        if sink:
            write_sheet(opened, connection, chosen, wanted, hits, picture_format, sink)
    hits = hits.select(_TABLE_COLUMNS) if format is Format.table else hits
    print_rows((hits if regions else hits.drop_columns("region")).to_reader(), format)
    if not len(hits):
        log.warning("No scored image meets --where." if where else "No list in the lake has a scored image.")
    if sheet:
        log.info(f"Wrote {sheet}")
