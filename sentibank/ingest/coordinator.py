"""The one place that all ingest workers share: who does which batch, who stores which image, and each host's pace."""

from collections import defaultdict, deque
from functools import partial

import numpy as np
import pyarrow as pa

from sentibank.download.pacing import Pacer
from sentibank.ingest.claims import Claims
from sentibank.ingest.plan import Plan
from sentibank.ingest.settings import IngestSettings
from sentibank.lake.lake import Lake


class Coordinator(Pacer):
    """A worker arrives with a ticket, one per batch, and is told which batch the ticket stands for."""

    def __init__(self, lake: Lake, plan: Plan, settings: IngestSettings) -> None:
        super().__init__(settings.rate, settings.host_rates)
        self._claims = Claims(np.load(plan.stored_ids), partial(lake.has, "images"))
        self._batches, self._host_of = pa.ipc.open_file(pa.OSFile(str(plan.batches))), plan.hosts
        self._waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, host in enumerate(plan.hosts):
            self._waiting[host].append(index)
        self._assigned: dict[int, int] = {}
        self._running: defaultdict[str, set[int]] = defaultdict(set)

    async def start(self, ticket: int) -> pa.RecordBatch:
        """The host with the fewest batches running goes next, so a slow one can't take every worker."""
        if ticket not in self._assigned:
            idle = (host for host in self._waiting if not self._running[host])
            if (host := next(idle, None)) is None:
                host = min(self._waiting, key=lambda host: len(self._running[host]))
            self._assigned[ticket] = self._waiting[host].popleft()
            self._running[host].add(ticket)
            if not self._waiting[host]:
                del self._waiting[host]
        return self._batches.get_batch(self._assigned[ticket])

    async def claim(self, ticket: int, image_ids: list[str]) -> list[str]:
        return self._claims.claim(ticket, image_ids)

    async def finish(self, ticket: int) -> None:
        self._claims.close(ticket)
        self._running[self._host_of[self._assigned[ticket]]].discard(ticket)
