"""The main job: its stages in order, under one lease and with one run record."""

from typing import Literal

from pydantic import Field

from pipelines.cluster import Cluster, Resources
from pipelines.regions import find_regions
from pipelines.score import score
from sentibank.errors import SentibankError
from sentibank.ingest.settings import IngestSettings
from sentibank.lake.groups import group_new_images
from sentibank.lake.runs import FRESH_CAUSE, Run, recorded
from sentibank.lake.superseded import drop_superseded
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.settings import Settings
from sentibank.sources import open_sources

Stage = Literal["ingest", "score", "saliency"]


class Job(Settings):
    lake: str
    sources: tuple[str, ...] = ()
    stages: tuple[Stage, ...] = Field(("ingest", "score"), min_length=1)
    """`ingest` includes grouping near-duplicates, and `saliency` scores first."""
    model: str | None = None
    """By default the lake's current model, or `default` in a new lake."""
    ontology: str | None = None
    skip_empty: bool = False
    """Whether a source with nothing in it is passed over, and not a wrong call."""
    redo_regions: bool = False
    ingest: IngestSettings = IngestSettings()
    resources: Resources = Resources()
    failure_budget: float | None = Field(None, ge=0, le=1)
    """The share of a run's new sources that may fail before the run itself does."""


def run_job(job: Job, command: str = "run") -> Run:
    """Do whatever of `job` is missing."""
    ingests, scores = "ingest" in job.stages, not {"score", "saliency"}.isdisjoint(job.stages)
    listings = open_sources(job.sources, job.ingest.url_column, job.ingest.flickr, job.skip_empty) if ingests else []
    with (
        writing(job.lake, command, create=ingests) as lake,
        recorded(lake, Run(command, job.model_dump(mode="json"))) as run,
        Cluster(job.resources) as cluster,
    ):
        model = registry.choose(lake, job.model, job.ontology) if scores else None
        if model and job.resources.gpus:
            cluster.gpus()  # Refuse at once, and not after hours of ingest.
        if ingests:
            from pipelines.ingest import ingest  # It needs DuckDB, which GPU hosts may lack.

            with run.timing("ingest"):
                ingest(cluster, lake, listings, job.ingest, run)
            with run.timing("dedupe"):
                run.counts["near_duplicates"] = group_new_images(lake)
        if model:
            drop_superseded(lake)
            with run.timing("score"):
                score(cluster, lake, model, run)
            if "saliency" in job.stages:
                with run.timing("saliency"):
                    find_regions(cluster, lake, model, run, job.redo_regions)
        _judge(job, run)
    return run


def _judge(job: Job, run: Run) -> None:
    if run.statuses.total() > run.statuses["forgotten"] and not run.statuses["ok"]:
        status, reason, rows = next(failure for failure in run.failures if failure[0] != "forgotten")
        raise SentibankError(f"No image could be read. The commonest cause: {reason} ({status}, {rows:,} rows).")
    failed, fresh = run.counts["fresh_failed"], run.counts["fresh"]
    if job.failure_budget is not None and failed > job.failure_budget * fresh:
        cause = next(key for key, _ in run.counts.most_common() if key.startswith(FRESH_CAUSE))
        raise SentibankError(
            f"{failed:,} of {fresh:,} new sources failed, which is over the failure budget of "
            f"{job.failure_budget:.0%}. The commonest cause: {cause.removeprefix(FRESH_CAUSE)} ({run.counts[cause]:,})."
        )
