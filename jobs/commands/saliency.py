"""`saliency`: which part of an image carries its feeling."""

import json
from typing import Annotated

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags
from jobs.output import print_summary, print_table

app = typer.Typer()


@app.command()
def saliency(
    lake: options.Lake = DEFAULT_LAKE,
    model: options.Model = None,
    head: Annotated[str | None, typer.Option(help="Judge agreement with this two-class head from `fit`.")] = None,
    by: Annotated[str | None, typer.Option(help="Study each value of this column alone, such as emotion.")] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Replace all boxes with this release's detector's.")] = False,
    as_json: options.Json = False,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    verbose: options.Verbose = False,
) -> None:
    """Find and score salient objects, then show where their sentiment agrees with the whole image's."""
    from pipelines.cluster import Resources
    from pipelines.run import Job, run_job
    from sentibank.lake.lake import Lake
    from sentibank.lake.writing import writing
    from sentibank.models import registry
    from sentibank.saliency import subjects, wording

    subjects.check(opened := Lake(lake), registry.choose(opened, model), head, by)
    resources = from_flags(Resources, cpus=cpus, gpus=gpus, verbose=verbose)
    run = run_job(Job(lake=lake, stages=("saliency",), model=model, redo_regions=redo, resources=resources), "saliency")
    with writing(lake, "saliency") as writer:
        folder, tables = subjects.publish_study(writer, registry.load(writer, run.model_id), head, by)
    if as_json:
        print(json.dumps({name: table.to_pylist() for name, table in tables.items()}, indent=2))
        return
    print_summary(run, lake)
    for title, names, rows in wording.text_tables(tables):
        print()
        print_table(names, rows, title)
    print(f"\n{wording.LEGEND}\nEvery cell is in {writer.url}/{folder}/*.parquet")
    print("`sentibank report` shows boxes on their images.")
