"""`ontology build` and `ontology show`."""

import json
import logging
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags
from jobs.output import print_table
from sentibank.errors import SentibankError, UsageError

app = typer.Typer()
ontology = typer.Typer(no_args_is_help=True, help="Discover adjective-noun pairs (ANPs) in a lake, or browse a list.")
app.add_typer(ontology, name="ontology")
log = logging.getLogger(__name__)

_SHOWN = 15


@ontology.command()
def build(
    lake: options.Lake = DEFAULT_LAKE,
    output: Annotated[str, typer.Option("--output", "-o", help="The CSV file to write.")] = "ontology.csv",
    column: Annotated[
        list[str] | None, typer.Option(help="A text column of your lists.", show_default="tags, title, description")
    ] = None,
    min_publishers: Annotated[int, typer.Option(help="How many owners must use a pair.")] = 3,
    min_sentiment: Annotated[float, typer.Option(help="The least strength of sentiment, from 0 to 1.")] = 0,
) -> None:
    """Find the pairs in the photos' text, write them as an ontology, and label the photos with them."""
    from sentibank.export.destination import publishing
    from sentibank.lake.runs import Run, recorded
    from sentibank.lake.writing import writing
    from sentibank.ontology.discovery import DiscoverySettings, discover, label_photos
    from sentibank.ontology.files import check_replaceable, ontology_csv

    settings = from_flags(DiscoverySettings, columns=column, min_publishers=min_publishers, min_sentiment=min_sentiment)
    if not output.lower().endswith((".csv", ".txt")):
        raise UsageError(f"The ontology is a CSV file, so end its name with .csv, unlike {output}.")
    with writing(lake, "ontology build") as writer, recorded(writer, Run("ontology build", settings.model_dump())):
        with publishing(writer, output) as sink:
            check_replaceable(output)
            found = discover(writer, settings)
            dropped = ", ".join(f"{count:,} {reason}" for reason, count in found.dropped.most_common()) or "none"
            if not found.pairs:
                raise SentibankError(f"No pair was kept (dropped: {dropped}). Lower that limit, or try --column.")
            sink.write(ontology_csv(list(found.pairs), columns := found.columns()))
        labelled = label_photos(writer, found)
    if found.without_owner:
        log.warning(f"{found.without_owner:,} photos have no `owner`, so each counts as a publisher of its own.")
    rows = zip(list(found.pairs)[:_SHOWN], columns["publishers"], columns["photos"], strict=False)
    print_table(
        ["anp", "publishers", "photos", "sentiment", "emotion"],
        ([anp.name, publishers, photos, anp.sentiment, anp.emotion] for anp, publishers, photos in rows),
    )
    print(f"\nFound    {len(found.pairs):,} pairs, now in {output}")
    print(f"Dropped  {dropped}")
    print(f"Labelled {labelled:,} photos")


@ontology.command()
def show(
    file: Annotated[str | None, typer.Argument(help="An ontology's path or URL.", show_default="built-in")] = None,
    adjective: Annotated[str | None, typer.Option(help="Only pairs with this adjective.")] = None,
    noun: Annotated[str | None, typer.Option(help="Only pairs with this noun.")] = None,
    emotion: Annotated[str | None, typer.Option(help="Only pairs of this one of Plutchik's emotions.")] = None,
    as_json: options.Json = False,
) -> None:
    """List an ontology's pairs with their sentiment and emotion."""
    from sentibank.ontology.anps import PLUTCHIK, Anp, normalise_name
    from sentibank.ontology.files import default_ontology, read_ontology

    if emotion and emotion.lower() not in PLUTCHIK:
        raise UsageError(f"--emotion takes one of Plutchik's 24: {', '.join(PLUTCHIK)}.")
    wanted = {"adjective": adjective, "noun": noun, "emotion": emotion}
    rows = [anp.model_dump() for anp in (read_ontology(file) if file else default_ontology())]
    shown = [row for row in rows if all(row[key] == normalise_name(text) for key, text in wanted.items() if text)]
    if as_json:
        print(json.dumps(shown))
    else:
        print_table(list(Anp.model_fields), (list(row.values()) for row in shown))
        log.info(f"{len(shown):,} of {len(rows):,} pairs")
