"""The ingest stage: the driver stages the lists and plans, and one worker per core fetches."""

import asyncio
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.cluster import Cluster
from pipelines.stage import Work, beside_driver, run_stage
from sentibank.errors import SentibankError
from sentibank.ingest.coordinator import Coordinator
from sentibank.ingest.plan import Plan
from sentibank.ingest.planner import Planner
from sentibank.ingest.settings import IngestSettings
from sentibank.ingest.staging import stage
from sentibank.ingest.worker import Ingester, publish
from sentibank.lake import forget, tombstones
from sentibank.lake.lake import LakeWriter
from sentibank.lake.runs import Run
from sentibank.sources.listing import Listing

_SLOTS = 4
_LOCAL_FANOUT, _CLUSTER_FANOUT = 8, 64
"""A small input is cut into this many batches, so that it still fills the workers."""
_OUTAGE_SHARE = 0.9


def ingest(cluster: Cluster, lake: LakeWriter, listings: Sequence[Listing], settings: IngestSettings, run: Run) -> None:
    """Bring `inputs`, `photos` and `images` up to date with `listings`, and count the outcome in `run`."""
    forgotten = tombstones.everything_forgotten(lake)
    with tempfile.TemporaryDirectory(prefix="sentibank-") as scratch:
        staged = stage(lake, listings, forgotten, Path(scratch))
        forget.extend(lake, forgotten, staged.barred)
        if staged.files:
            planner = Planner(lake, staged.files, settings, Path(scratch))
            fanout = max(_LOCAL_FANOUT, os.cpu_count() or 1) if cluster.is_local else _CLUSTER_FANOUT
            counts = _execute(cluster, lake, planner.plan(fanout), settings)
            if counts["retried"]:  # A worker that died may have held the claim on bytes that others also fetched.
                _execute(cluster, lake, planner.plan(fanout, only_lost=True), settings)
            if forgotten:
                forget.extend(lake, tombstones.everything_forgotten(lake), forget.forgotten_sources(lake))
            run.counts.update(counts)
            run.counts["rows_of_other_lists"] = lake.count("inputs") - staged.rows
            run.statuses, run.failures = planner.outcome()
            if run.statuses.total() != staged.rows:
                raise SentibankError(
                    f"{staged.rows:,} rows went in and {run.statuses.total():,} came out. Run `sentibank verify`."
                )
    if staged.interrupted_by:
        raise staged.interrupted_by
    if run.counts["skipped"] and run.counts["to_retry"] >= _OUTAGE_SHARE * run.counts["tried"]:
        raise SentibankError("Stopped early: nearly every download failed, as in an outage. Run again when it is over.")


def _execute(cluster: Cluster, lake: LakeWriter, plan: Plan, settings: IngestSettings) -> Counter[str]:
    with pa.ipc.open_file(plan.edits) as edits:
        for index in range(edits.num_record_batches):
            publish(lake, [], edits.get_batch(index).to_pylist())
    return _fetch_on_ray(cluster, lake, plan, settings) if plan.hosts else Counter()


def _fetch_on_ray(cluster: Cluster, lake: LakeWriter, plan: Plan, settings: IngestSettings) -> Counter[str]:
    ray = cluster.start()
    with beside_driver(ray, Coordinator, lake, plan, settings) as coordinator:
        make_work = partial(_start_worker, lake, settings, coordinator, ray.get_runtime_context().get_node_id())
        pool = cluster.cpu_pool(_SLOTS, one_core_each=True)
        return run_stage(cluster, pool, lake, make_work, range(len(plan.hosts)), "Ingesting", plan.to_fetch)


class _Remote:
    """Lets the library await an actor's methods as if the object were its own."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._actor, name).remote


def _start_worker(lake: LakeWriter, settings: IngestSettings, coordinator: Any, driver_node: str) -> Work:
    """One event loop, and so one set of connections, serves all the batches that a worker has in hand."""
    import ray

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    remote: Any = _Remote(coordinator)
    same_node = ray.get_runtime_context().get_node_id() == driver_node

    async def create() -> Ingester:
        return Ingester(lake, settings, remote, same_node)

    ingester = asyncio.run_coroutine_threadsafe(create(), loop).result()

    def work(ticket: int, suspect: bool, advance: Callable[[int], None]) -> Counter[str]:
        counts = asyncio.run_coroutine_threadsafe(ingester.ingest(ticket, suspect, advance), loop).result()
        return counts + Counter(retried=suspect)

    return work
