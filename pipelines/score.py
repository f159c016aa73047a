"""The score stage: Ray Data batch inference over the shards that a model hasn't scored."""

import logging
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from pipelines.cluster import Cluster, Pool
from pipelines.progress import progress
from pipelines.stage import Work, run_stage
from sentibank.fitting import predictions
from sentibank.lake.lake import LakeWriter
from sentibank.lake.runs import Run
from sentibank.models import registry, scoring
from sentibank.models.model import Model
from sentibank.models.weights import fetch

if TYPE_CHECKING:
    from sentibank.models.embedder import Embedder

_LARGE_JOB_PER_GPU = 300_000
"""Compiling takes 20 s or more and saves about 45 microseconds an image; a second worker per GPU repays about then."""
_SHARDS_WORTH_A_CLUSTER = 200

log = logging.getLogger(__name__)


def score(cluster: Cluster, lake: LakeWriter, model: Model, run: Run) -> None:
    """Score what is missing, from stored embeddings where the lake has them, and count the outcome in `run`."""
    registry.save(lake, model)
    if lake.current_model is None:
        lake.set_current_model(model.id)
    counts = _score_backlog(cluster, lake, model)
    run.model_id = model.id
    run.sentiment_sum += counts.pop("sentiment", 0)
    run.counts.update(counts)
    predictions.update_all(lake, partial(_score_backlog, cluster, lake))


def _score_backlog(cluster: Cluster, lake: LakeWriter, model: Model) -> Counter[str]:
    backlog = scoring.backlog(lake, model)
    counts: Counter[str] = Counter()
    if backlog.from_embeddings:
        counts.update(_from_embeddings(cluster, lake, model, backlog.from_embeddings))
    if backlog.from_pixels:
        images = lake.count("images", backlog.from_pixels)
        pool, compiled = place_network(cluster, model, images)
        make_work = partial(_pixel_work, lake, model.id, pool, compiled)
        counts.update(run_stage(cluster, pool, lake, make_work, backlog.from_pixels, "Scoring", images))
    if set_aside := scoring.mark_set_aside(lake):
        log.warning(f"{set_aside:,} photos passed ingest and then failed to decode; they are now `unreadable`.")
    return counts


def place_network(cluster: Cluster, model: Model, images: int) -> tuple[Pool, bool]:
    """The workers for a pass over `images`, and whether they compile. On one machine, weights are fetched first."""
    if cluster.is_local and model.backbone.published:
        fetch(model.backbone.published)
    gpus = cluster.gpus()
    large = images >= _LARGE_JOB_PER_GPU * gpus if cluster.resources.compile is None else cluster.resources.compile
    return cluster.model_pool(workers_per_gpu=2 if large else 1), large and gpus > 0


def start_embedder(lake: LakeWriter, model: Model, pool: Pool, compiled: bool) -> "Embedder":
    """In a worker of `pool`."""
    from sentibank.models.embedder import load_embedder

    return load_embedder(lake, model, pool.device, pool.threads, compiled)


def _pixel_work(lake: LakeWriter, model_id: str, pool: Pool, compiled: bool) -> Work:
    model = registry.load(lake, model_id)
    embedder = start_embedder(lake, model, pool, compiled)
    return lambda shard, suspect, advance: _counts(scoring.score_pixels(lake, model, shard, embedder, suspect, advance))


def _embedding_work(lake: LakeWriter, model_id: str) -> Work:
    model = registry.load(lake, model_id)

    def work(features: str, suspect: bool, advance: Callable[[int], None]) -> dict[str, float]:
        scores = scoring.score_embeddings(lake, model, *features.split("/"))
        advance(len(scores))
        return _counts(scores)

    return work


def _from_embeddings(cluster: Cluster, lake: LakeWriter, model: Model, donors: dict[str, str]) -> Counter[str]:
    """A head is so cheap that one machine's threads finish sooner than Ray would start."""
    from threadpoolctl import threadpool_limits

    shards, label = [f"{donor}/{shard}" for shard, donor in donors.items()], "Scoring stored embeddings of"
    make_work, images = partial(_embedding_work, lake, model.id), lake.count("images", list(donors))
    if not cluster.is_local and len(shards) > _SHARDS_WORTH_A_CLUSTER:
        return run_stage(cluster, cluster.cpu_pool(2, one_core_each=True), lake, make_work, shards, label, images)
    totals: Counter[str] = Counter()
    work, threads = make_work(), ThreadPoolExecutor(cluster.resources.cpus or os.cpu_count())
    with progress(label, images, lambda: totals["scored"]), threadpool_limits(1), threads:
        for counts in threads.map(lambda shard: work(shard, False, lambda _: None), shards):
            totals.update(counts)
    return totals


def _counts(scores: pa.Table) -> dict[str, float]:
    return {"scored": len(scores), "sentiment": float(scores["sentiment"].to_numpy().sum())}
