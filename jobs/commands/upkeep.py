"""`lists`, `forget`, `status` and `verify`: looking after a lake."""

import json
import re
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE
from jobs.output import counted, print_fields, print_table
from sentibank.errors import SentibankError, UsageError

app = typer.Typer()


@app.command()
def lists(
    lake: options.Lake = DEFAULT_LAKE,
    remove: Annotated[str | None, typer.Option(metavar="LIST", help="Take a list's rows out of `results`.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show the lists and folders whose rows are in `results`, or take one out. Its images and scores stay."""
    from sentibank.lake import inputs
    from sentibank.lake.lake import Lake
    from sentibank.lake.writing import writing
    from sentibank.sources.listing import absolute

    if remove is not None:
        with writing(lake, "lists") as writer:
            known = inputs.catalog(writer)
            if (name := next((name for name in (remove, absolute(remove).rstrip("/")) if name in known), None)) is None:
                raise UsageError(f"The lake has no list {remove!r}. `sentibank lists` shows their names.")
            inputs.remove(writer, name)
    sizes = inputs.sizes(Lake(lake))
    if as_json:
        print(json.dumps([{"list": name, "rows": rows} for name, rows in sizes.items()], indent=2))
    else:
        print_table(["list", "rows"], sizes.items())


@app.command()
def forget(
    targets: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE_OR_IMAGE_ID]...", show_default=False)] = None,
    source: Annotated[list[str] | None, typer.Option(help="A URL or a path, or flickr:<photo id>.")] = None,
    image_id: Annotated[list[str] | None, typer.Option(help="The SHA-256 of a file.")] = None,
    owner: Annotated[list[str] | None, typer.Option(help="Everything by this owner.")] = None,
    lake: options.Lake = DEFAULT_LAKE,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and change nothing.")] = False,
) -> None:
    """Delete photos, their owners' details and every derived row, and keep them from coming back."""
    from sentibank.lake.forget import forget, plan_removal
    from sentibank.lake.lake import Lake
    from sentibank.lake.writing import writing
    from sentibank.sources.listing import URL, absolute
    from sentibank.sources.lists import is_list

    is_id = re.compile("[0-9a-fA-F]{64}").fullmatch
    ids = [text.lower() for text in [*(image_id or ()), *filter(is_id, targets or ())]]
    typed = [text.strip() for text in [*(source or ()), *(text for text in targets or () if not is_id(text))]]
    if not all(map(is_id, ids)):
        raise UsageError("--image-id takes the 64 hex digits of an image_id.")
    if not (ids or typed or owner) or not all(text.strip() for text in [*typed, *(owner or ())]):
        raise UsageError("Say what to forget: --source, --image-id or --owner.")
    sources = [text if URL.match(text) or text.startswith("flickr:") else absolute(text) for text in typed]
    for text in sources:
        if Path(text).is_dir() or (is_list(text) and Path(text).is_file()):
            raise UsageError(f"{text} is no image. Name each image to delete, or see `sentibank lists --help`.")
    if dry_run:
        removal = plan_removal(Lake(lake), sources, ids, owner or ())
    else:
        with writing(lake, "forget") as writer:
            forget(writer, removal := plan_removal(writer, sources, ids, owner or ()))
    if removal.sources:
        print_table(["source"], ([source] for source in removal.sources))
    verb = "Would forget" if dry_run else "Forgot"
    print(f"{verb} {counted(len(removal.sources), 'source')} and {counted(removal.stored_images, 'stored image')}.")
    if not removal.sources and not removal.stored_images:
        print(
            "Nothing in the lake matches; check the spelling."
            + ("" if dry_run else " A later ingest will keep it out.")
        )


@app.command()
def status(lake: options.Lake = DEFAULT_LAKE, as_json: options.Json = False) -> None:
    """Show the lake's size, backlog, models and recent runs."""
    from rich.filesize import decimal

    from sentibank.export.text import plain
    from sentibank.lake.lake import Lake
    from sentibank.lake.status import status

    found = status(Lake(lake))
    if as_json:
        print(json.dumps(plain(found), indent=2))
        return
    writer = found["writer"]
    print_fields(
        [
            ("Lake", f"{found['lake']}, {decimal(found['bytes'])}"),
            ("Rows", f"{found['input_rows']:,} in {counted(found['lists'], 'list')}"),
            ("Photos", ", ".join(f"{count:,} {name}" for name, count in found["photos"].items()) or "none"),
            ("Images", f"{found['images']:,}"),
            ("Backlog", ", ".join(f"{count:,} {name}" for name, count in found["backlog"].items() if count) or "none"),
            *(("Model", f"{m['id']}, {m['scored']:,} scored" + ", current" * m["current"]) for m in found["models"]),
            ("Writer", "{command} (pid {pid} on {host}) since {since}".format(**writer) if writer else "none"),
        ]
    )
    names = ["command", "seconds", "tried", "failed", "scored", "mean_sentiment", "error"]
    short = (run | {"error": run["error"] and shorten(run["error"], 60)} for run in found["runs"])
    runs = [[f"{run['started_at']:%Y-%m-%d %H:%M}", *(run[name] for name in names)] for run in short]
    if runs:
        print()
        print_table(["started (UTC)", *names], runs)


@app.command()
def verify(
    lake: options.Lake = DEFAULT_LAKE,
    quick: Annotated[bool, typer.Option("--quick", help="Read only footers and keys, and no image bytes.")] = False,
) -> None:
    """Check every invariant of the lake. Exits with 1 on a breach, and says how to mend it."""
    from sentibank.lake import lease
    from sentibank.lake.lake import Lake
    from sentibank.lake.verify import verify

    opened = Lake(lake)
    breaches = verify(opened, read_bytes=not quick)
    for breach in breaches:
        print_fields([("Breach", breach.what), ("Mend", breach.mend)])
    if breaches:
        busy = " A writer is at work, so verify again when it has finished." if lease.holder(opened.store) else ""
        raise SentibankError(f"{opened.url} breaches {len(breaches):,} of its invariants.{busy}")
    print(f"{opened.url} is sound.")
