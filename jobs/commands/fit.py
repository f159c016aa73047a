"""`fit` and `heads`: learning a user's own labels."""

import json
from typing import Annotated, Any

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags
from jobs.output import print_table

app = typer.Typer()


@app.command()
def fit(
    context: typer.Context,
    target: Annotated[str, typer.Option(help="The column to learn: classes or a number.", show_default=False)],
    lake: options.Lake = DEFAULT_LAKE,
    name: Annotated[str | None, typer.Option(help="Save the head under this name, and predict every image.")] = None,
    labels: Annotated[str | None, typer.Option(help="A list that holds the target, joined by source.")] = None,
    url_column: Annotated[str | None, typer.Option(help="The column of --labels that locates the images.")] = None,
    where: options.Where = None,
    features: Annotated[str, typer.Option(metavar="embedding|anp", help="`anp` lists telling pairs.")] = "embedding",
    kind: Annotated[str | None, typer.Option(metavar="classes|number", help="What the target holds.")] = None,
    decimal: options.Decimal = None,
    folds: Annotated[int | None, typer.Option(help="Folds of cross-validation.", show_default="5")] = None,
    folds_column: Annotated[str | None, typer.Option(help="Take each row's test fold from this column.")] = None,
    max_rows: Annotated[int | None, typer.Option(help="Sample this many of more rows.", show_default="20000")] = None,
    model: options.Model = None,
    seed: Annotated[int, typer.Option(help="For folds, samples and intervals.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Learn a column of your list from stored features, and say how well that works."""
    from sentibank.fitting.fit import fit
    from sentibank.fitting.settings import FitSettings
    from sentibank.lake.lake import Lake

    settings = from_flags(FitSettings, **{name: context.params[name] for name in FitSettings.model_fields})
    card = fit(Lake(lake), settings)
    if as_json:
        print(json.dumps(card, indent=2))
    else:
        _print_card(card)


@app.command()
def heads(
    lake: options.Lake = DEFAULT_LAKE,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Delete a head and its predictions.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the heads that `fit` has saved."""
    from sentibank.fitting import heads
    from sentibank.lake.lake import Lake
    from sentibank.lake.writing import writing

    if remove is not None:
        with writing(lake, "heads") as writer:
            heads.remove(writer, remove)
    cards = [head.card for head in heads.stored(Lake(lake))]
    if as_json:
        print(json.dumps(cards, indent=2))
    else:
        columns = ["name", "target", "features", "rows", "accuracy", "correlation", "model_id"]
        print_table(columns, ([card.get(column) for column in columns] for card in cards))


def _print_card(card: dict[str, Any]) -> None:
    rivals = {"fitted": card} | {
        f"{name} ({figures['column']})" if "column" in figures else name: figures
        for name, figures in card["baselines"].items()
    }
    print_table(
        ["", *rivals],
        ([name.replace("_", " "), *(_figure(rival, name) for rival in rivals.values())] for name in card["intervals"]),
        f"{card['target']} from {card['features']} features: {card['rows']:,} rows, {card['folds']} folds, "
        "95% intervals",
    )
    if "pairs" in card:
        print()
        pushes = ([side, [pair["anp"] for pair in pairs]] for side, pairs in card["pairs"].items())
        print_table(["towards", "pairs, strongest first"], pushes)
    print()
    if classes := card["classes"]:
        positive = f"; {list(classes)[1]!r} is the positive one" if len(classes) == 2 else ""
        print(f"Classes: {', '.join(f'{count:,} {name!r}' for name, count in classes.items())}{positive}.")
    if card["log_scale"]:
        print("The target has a long tail, so it was fitted as log(1 + x). Predictions are in its own units.")
    if card["left_out"]:
        print(f"Left out: {', '.join(f'{count:,} {reason}' for reason, count in card['left_out'].items())}.")
    if card["groups_across_folds"]:
        print(f"In these folds, {card['groups_across_folds']:,} groups of near-duplicates are both learnt and tested.")
    if card["name"]:
        print(f"Saved. `results` now has {card['name']}_prediction, and `score` keeps it up to date.")
    else:
        print("Not saved. Pass --name to keep the head and predict every image.")


def _figure(figures: dict[str, Any], name: str) -> str:
    if figures.get(name) is None:
        return ""
    interval = figures["intervals"][name]
    return f"{figures[name]:,.3f}" + (" ({:,.3f} to {:,.3f})".format(*interval) if interval else "")
