"""Options that several commands share, and the step from flags to typed settings."""

import difflib
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from sentibank.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

Filled = TypeVar("Filled", bound="BaseModel")

DEFAULT_LAKE = "./lake"
Lake = Annotated[str, typer.Option("--lake", envvar="SENTIBANK_LAKE", help="A folder or an s3:// prefix.")]
Model = Annotated[
    str | None, typer.Option("--model", help="A model's name or id.", show_default="the lake's current one")
]
Regions = Annotated[bool, typer.Option("--regions", help="Rank an image by its best salient region too.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Where = Annotated[str | None, typer.Option(help="A SQL condition on the columns of `results`.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark, where 1.234 could be either.")]

Cpus = Annotated[
    int | None, typer.Option(help="The most CPUs to use.", show_default="all", rich_help_panel="Resources")
]
Gpus = Annotated[
    int | None, typer.Option(help="GPUs to use; 0 for none.", show_default="all", rich_help_panel="Resources")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Ray's logs.", rich_help_panel="Resources")]


def from_flags(kind: type[Filled], /, **flags: Any) -> Filled:
    """Settings from flags. One that wasn't given, and so is None, keeps its default."""
    given = {name: value for name, value in flags.items() if value is not None}
    return validated(kind, given, lambda place: "--" + place[0].replace("host_rates", "host_rate").replace("_", "-"))


def validated(kind: type[Filled], values: dict[str, Any], describe: Callable[[list[str]], str]) -> Filled:
    """Settings, or a `UsageError` about the first wrong value. `describe` words the path of keys that leads to it."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place = [str(part) for part in error["loc"]]
    if error["type"] == "missing":
        raise UsageError(f"{describe(place)} is missing.")
    if error["type"] != "extra_forbidden":
        raise UsageError(f"{describe(place)}: {error['msg'].removeprefix('Value error, ')} (got {error['input']!r}).")
    keys = _keys(kind)
    close = difflib.get_close_matches(place[-1].lower(), [key[-1] for key in keys], 1, 0.5)
    meant = sorted((key for key in keys if key[-1] in close), key=lambda key: key[:-1] != place[:-1])
    hint = (
        f"Did you mean {'.'.join(meant[0])}?"
        if meant
        else f"Known keys: {', '.join(k[-1] for k in keys if k[:-1] == place[:-1])}."
    )
    raise UsageError(f"{describe(place)} is not a setting. {hint}")


def _keys(kind: Any) -> list[list[str]]:
    fields = getattr(kind, "model_fields", {})
    return [[name, *rest] for name, field in fields.items() for rest in ([], *_keys(field.annotation))]
