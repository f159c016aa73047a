"""`forget`, `status` and `verify`: looking after a lake."""

import re
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE
from sentibank.errors import UsageError

app = typer.Typer()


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
    from jobs.output import print_table
    from sentibank.lake.forget import forget, plan_removal
    from sentibank.lake.lake import Lake
    from sentibank.lake.writing import writing
    from sentibank.sources.listing import URL, absolute

    is_id = re.compile("[0-9a-fA-F]{64}").fullmatch
    ids = [text.lower() for text in [*(image_id or ()), *filter(is_id, targets or ())]]
    typed = [text.strip() for text in [*(source or ()), *(text for text in targets or () if not is_id(text))]]
    if not all(map(is_id, ids)):
        raise UsageError("--image-id takes the 64 hex digits of an image_id.")
    if not (ids or typed or owner) or not all(text.strip() for text in [*typed, *(owner or ())]):
        raise UsageError("Say what to forget: --source, --image-id or --owner.")
    sources = [text if URL.match(text) or text.startswith("flickr:") else absolute(text) for text in typed]
    if dry_run:
        removal = plan_removal(Lake(lake), sources, ids, owner or ())
    else:
        with writing(lake, "forget") as writer:
            forget(writer, removal := plan_removal(writer, sources, ids, owner or ()))
    if removal.sources:
        print_table(["source"], ([source] for source in removal.sources))
    verb = "Would forget" if dry_run else "Forgot"
    print(f"{verb} {len(removal.sources):,} sources and {removal.stored_images:,} stored images.")
    if not removal.sources and not removal.stored_images:
        print(
            "Nothing in the lake matches; check the spelling."
            + ("" if dry_run else " A later ingest will keep it out.")
        )
