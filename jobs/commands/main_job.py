"""`run`, and its two halves `ingest` and `score`."""

from typing import Annotated, Any

import typer

from jobs import options
from jobs.options import DEFAULT_LAKE, from_flags
from jobs.output import print_summary
from sentibank.errors import UsageError

app = typer.Typer()


def _option(panel: str, text: str, default: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=default or False, rich_help_panel=panel)


Sources = Annotated[
    list[str], typer.Argument(metavar="SOURCE...", help="Images, folders, globs, lists, s3:// prefixes or flickr:ANP.")
]
Ontology = Annotated[str | None, typer.Option(help="Score against the ANPs in this file or URL.")]
Compile = Annotated[
    bool | None, _option("Resources", "Compile the network on a GPU.", "for large jobs", "--compile/--no-compile")
]
UrlColumn = Annotated[str | None, typer.Option(help="The column of a list that locates the images.")]
Megabytes = Annotated[float | None, _option("Limits", "A larger file is too_large.", "50")]
Megapixels = Annotated[float | None, _option("Limits", "A larger picture is too_large.", "120")]
Private = Annotated[bool, _option("Download", "Also fetch internal addresses.", None, "--allow-private-hosts")]
Deadline = Annotated[float | None, _option("Download", "Seconds per image, all attempts together.", "60")]
Rate = Annotated[
    float | None, _option("Download", "Requests a second to each host.", "10 for Flickr, else until a 429")
]
HostRates = Annotated[
    list[str] | None, _option("Download", "HOST=N requests a second for one host.", None, "--host-rate")
]
GiveUp = Annotated[int | None, _option("Download", "Runs after which a `retry` row is `gone`.", "5")]
PerAnp = Annotated[int | None, _option("Flickr", "The most new photos per search.", "1000")]
Match = Annotated[str | None, _option("Flickr", "Search by `tag` or by `text`.", "tag")]
Licenses = Annotated[str | None, _option("Flickr", "Licence ids, such as 4,9.", "Creative Commons and public domain")]


@app.command()
def run(
    context: typer.Context,
    sources: Sources,
    lake: options.Lake = DEFAULT_LAKE,
    url_column: UrlColumn = None,
    model: options.Model = None,
    ontology: Ontology = None,
    max_megabytes: Megabytes = None,
    max_megapixels: Megapixels = None,
    allow_private_hosts: Private = False,
    deadline: Deadline = None,
    rate: Rate = None,
    host_rates: HostRates = None,
    give_up_after: GiveUp = None,
    per_anp: PerAnp = None,
    match: Match = None,
    licenses: Licenses = None,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    compile: Compile = None,
    verbose: options.Verbose = False,
) -> None:
    """Ingest, dedupe and score images. Running it again does only what is missing."""
    start(context, "ingest", "score")


@app.command()
def ingest(
    context: typer.Context,
    sources: Sources,
    lake: options.Lake = DEFAULT_LAKE,
    url_column: UrlColumn = None,
    max_megabytes: Megabytes = None,
    max_megapixels: Megapixels = None,
    allow_private_hosts: Private = False,
    deadline: Deadline = None,
    rate: Rate = None,
    host_rates: HostRates = None,
    give_up_after: GiveUp = None,
    per_anp: PerAnp = None,
    match: Match = None,
    licenses: Licenses = None,
    cpus: options.Cpus = None,
    verbose: options.Verbose = False,
) -> None:
    """Fetch images into the lake, once each, and group near-duplicates."""
    start(context, "ingest")


@app.command()
def score(
    context: typer.Context,
    lake: options.Lake = DEFAULT_LAKE,
    model: options.Model = None,
    ontology: Ontology = None,
    cpus: options.Cpus = None,
    gpus: options.Gpus = None,
    compile: Compile = None,
    verbose: options.Verbose = False,
) -> None:
    """Score the lake's images that a model hasn't scored yet."""
    start(context, "score")


def start(context: typer.Context, *stages: str) -> None:
    """Run `stages`. Each flag fills the setting of its own name."""
    from pipelines.cluster import Resources
    from pipelines.run import Job, run_job
    from sentibank.ingest.settings import IngestSettings
    from sentibank.sources.flickr import FlickrSettings

    flags = dict(context.params)
    if any(pair.find("=") < 1 for pair in flags.get("host_rates") or ()):
        raise UsageError("--host-rate takes HOST=N, as in --host-rate staticflickr.com=20.")
    flags["host_rates"] = dict(pair.split("=", 1) for pair in flags.get("host_rates") or ())
    flags["licenses"] = flags["licenses"].split(",") if flags.get("licenses") else None

    def fill(kind: Any, **parts: Any) -> Any:
        return from_flags(kind, **{name: flags.get(name) for name in kind.model_fields} | parts)

    job = fill(Job, stages=stages, resources=fill(Resources), ingest=fill(IngestSettings, flickr=fill(FlickrSettings)))
    print_summary(run_job(job, str(context.info_name)), job.lake)
