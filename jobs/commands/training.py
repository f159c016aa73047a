"""`split`, `train` and `evaluate`."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated, Any

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags
from jobs.output import print_table
from sentibank.errors import UsageError

app = typer.Typer()
log = logging.getLogger(__name__)

_NOUNS_SHOWN = 8


def _setting(text: str) -> Any:
    return typer.Option(help=text, show_default=False, rich_help_panel="Changes to the recipe")


@app.command()
def split(
    lake: options.Lake = DEFAULT_LAKE,
    min_images: Annotated[int, typer.Option(help="An ANP with fewer is left out.")] = 120,
    test_per_anp: Annotated[int, typer.Option(help="Test images for each ANP.")] = 20,
    validation_per_anp: Annotated[
        int | None, typer.Option(help="Validation images for each ANP.", show_default="half as many")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the draw. Images that were in test stay there.")] = 0,
    fresh: Annotated[bool, typer.Option("--fresh", help="Draw as if there had been no earlier split.")] = False,
    as_json: options.Json = False,
) -> None:
    """Share the labelled images out to train, validation and test, with no publisher or duplicate on two sides."""
    from pipelines.split import split
    from sentibank.training.sides import SplitSettings

    sizes = {"min_images": min_images, "test_per_anp": test_per_anp, "validation_per_anp": validation_per_anp}
    report = split(lake, from_flags(SplitSettings, **sizes, seed=seed, fresh=fresh))
    if report.without_owner:
        log.warning(f"The owners of {report.without_owner:,} images are unknown, so a publisher may be on two sides.")
    if report.tested_before:
        log.info(f"{report.tested_before:,} earlier test images stay out of training; --fresh draws anew.")
    if report.moved_to_test:
        log.warning(f"{report.moved_to_test:,} test images were in training before; older models skip them.")
    if as_json:
        print(json.dumps(asdict(report)))
        return
    sides = ([side, count, report.labels[side]] for side, count in report.images.items())
    print_table(["split", "images", "labels"], sides, f"{report.anps:,} ANPs")
    if report.dropped_labels:
        reasons = ([why, count, report.dropped_anps.get(why)] for why, count in report.dropped_labels.items())
        print()
        print_table(["dropped because", "labels", "ANPs"], reasons)


@app.command()
def train(
    context: typer.Context,
    name: Annotated[str, typer.Option(help="What to call the model.")],
    recipe: Annotated[
        str, typer.Option(help="probe, finetune, deepsentibank, deepsentibank-scratch or svm.")
    ] = "probe",
    lake: options.Lake = DEFAULT_LAKE,
    backbone: Annotated[
        str | None, typer.Option(help="A model of the lake; for finetune also timm/NAME.", show_default="SigLIP 2")
    ] = None,
    weights: Annotated[str | None, typer.Option(help="For deepsentibank: a .caffemodel, or an imported model.")] = None,
    mean: Annotated[str | None, typer.Option(help="The mean file of that .caffemodel.")] = None,
    ontology: Annotated[str | None, typer.Option(help="A file with the classes' sentiment values.")] = None,
    steps: Annotated[int | None, _setting("Batches to learn from.")] = None,
    epochs: Annotated[float | None, _setting("Passes over the training images.")] = None,
    batch_size: Annotated[int | None, _setting("Images a step, across all workers.")] = None,
    rate: Annotated[float | None, _setting("The highest learning rate.")] = None,
    hold: Annotated[float | None, _setting("How firmly a head is held at its start; an SVM's 1/C.")] = None,
    image_size: Annotated[int | None, _setting("The side of a timm backbone's input.")] = None,
    checkpoint_every: Annotated[int | None, _setting("Steps between validations and checkpoints.")] = None,
    seed: Annotated[int | None, _setting("Decides the order, the crops and the starting weights.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Ray Train workers.", show_default="one a GPU", rich_help_panel="Resources")
    ] = None,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    verbose: options.Verbose = False,
) -> None:
    """Train a model on the split's ANPs. The same command resumes a run that was stopped."""
    from pipelines.cluster import Resources
    from pipelines.train import Training, train
    from sentibank.training.origins import Origin
    from sentibank.training.recipes import RECIPES, Recipe

    if recipe not in RECIPES:
        raise UsageError(f"There is no recipe {recipe!r}. Choose from {', '.join(RECIPES)}.")
    if steps is not None and epochs is not None:
        raise UsageError("Give --steps or --epochs, not both.")

    def given(kind: Any) -> dict[str, Any]:
        return {key: value for key, value in context.params.items() if key in kind.model_fields and value is not None}

    length = {} if steps is None and epochs is None else {"steps": steps, "epochs": epochs}
    parts = {
        "recipe": from_flags(Recipe, **RECIPES[recipe].model_dump() | given(Recipe) | length | {"name": recipe}),
        "origin": from_flags(Origin, **given(Origin)),
        "resources": from_flags(Resources, **given(Resources)),
    }
    model = train(from_flags(Training, **given(Training) | parts))
    data, best = model.card["data"], model.card["best"]
    accuracy = f", validation top-1 {best['validation_top_1']:.1%}" if data["validation"] else ""
    print(f"Model   {model.id}")
    print(f"Data    {data['train']:,} training and {data['validation']:,} validation labels of {data['anps']:,} ANPs")
    print(f"Best    step {best['step']:,} of {model.card['recipe']['steps']:,}{accuracy}")
    if best["step"] == 0:
        log.warning("No step beat the text head on validation, so it was kept. Lower --rate, or add images.")
    print(f"Next    sentibank evaluate --model {name}; sentibank score --model {name}")


@app.command()
def evaluate(
    lake: options.Lake = DEFAULT_LAKE,
    model: Annotated[
        list[str] | None, typer.Option(help="Repeat it to compare.", show_default="the current and the last trained")
    ] = None,
    judgements: Annotated[
        str | None, typer.Option(help="A list of url, anp and relevant, for retrieval.", show_default="the test labels")
    ] = None,
    detectable: Annotated[int, typer.Option(min=1, help="How many ANPs count as the most detectable.")] = 1200,
    regions: options.Regions = False,
    report: Annotated[str | None, typer.Option(help="Also write an HTML page with plots and examples.")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure annotation accuracy and retrieval on the test split, with 95% intervals."""
    from sentibank.evaluation import study
    from sentibank.export.destination import publishing_page
    from sentibank.lake.lake import Lake

    source = Lake(lake)
    with publishing_page(source, report) if report else nullcontext() as sink:
        evaluation = study.evaluate(source, study.choose_models(source, model or ()), judgements, detectable, regions)
        if sink:
            from sentibank.evaluation.page import render

            sink.write(render(source, evaluation).encode())
    if report:
        log.info(f"Wrote {report}")
    if as_json:
        print(json.dumps(evaluation))
    else:
        _print_evaluation(**evaluation)


def _percent(estimate: dict[str, float]) -> str:
    says_nothing = estimate["high"] - estimate["low"] == 1
    return ("{value:.1%}" if says_nothing else "{value:.1%} ({low:.1%} to {high:.1%})").format(**estimate)


def _print_evaluation(test: dict[str, int], retrieval_by: str, models: list[dict[str, Any]]) -> None:
    def row(label: str, estimates: Any) -> list[str]:
        return [label, *map(_percent, estimates)]

    tops, first = list(models[0]["overall"]), models[0]
    rows = [row(top.replace("_", "-"), (model["overall"][top] for model in models)) for top in tops]
    if (best := first["detectable"]["anps"]) < test["anps"]:
        for top in tops:
            rows.append(row(f"{top.replace('_', '-')}, best {best:,}", (model["detectable"][top] for model in models)))
    if first["retrieval"]["mean_ap"]:
        rows.append(row(f"mean AP at 20, by {retrieval_by}", (model["retrieval"]["mean_ap"] for model in models)))
    for noun, found in list(first["retrieval"]["by_noun"].items())[:_NOUNS_SHOWN]:
        estimates = (model["retrieval"]["by_noun"][noun]["mean_ap"] for model in models)
        rows.append(row(f"  {noun} ({found['anps']})", estimates))
    names = [model["name"] + " (untrained)" * model["untrained"] for model in models]
    print_table(["", *names], rows, "{images:,} test images with {labels:,} labels of {anps:,} ANPs".format(**test))
