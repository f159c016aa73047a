"""Ingest in this process, for tests of what a lake holds rather than of where work runs."""

import asyncio
from collections import Counter
from unittest import mock

import pipelines.ingest
from pipelines.run import Job, run_job
from sentibank.ingest.coordinator import Coordinator
from sentibank.ingest.settings import IngestSettings
from sentibank.ingest.worker import Ingester
from sentibank.lake.lake import Lake


def fetch_here(cluster, lake, plan, settings):
    async def work():
        ingester = Ingester(lake, settings, Coordinator(lake, plan, settings), beside_driver=True)
        tickets, counts = iter(range(len(plan.hosts))), Counter()

        async def slot():
            for ticket in tickets:
                counts.update(await ingester.ingest(ticket, False, lambda _: None))

        try:
            await asyncio.gather(*(slot() for _ in range(4)))
            return counts
        finally:
            await ingester.close()

    return asyncio.run(work())


def ingest(lake, *sources, **settings):
    """The real job, with its workers in one event loop here. Loopback is allowed unless told otherwise."""
    options = IngestSettings(**{"allow_private_hosts": True} | settings)
    with mock.patch.object(pipelines.ingest, "_fetch_on_ray", fetch_here):
        return run_job(Job(lake=str(lake), sources=tuple(map(str, sources)), stages=("ingest",), ingest=options))


def rows(lake, sql):
    return [tuple(row.values()) for row in Lake(lake).query(sql).to_pylist()]


def write_list(path, lines, header="url"):
    path.write_text("\n".join([header, *map(str, lines)]) + "\n")
    return path
