import asyncio
import hashlib

from hypothesis import given
from hypothesis import strategies as st

from sentibank.ingest.claims import Claims, digests
from sentibank.ingest.coordinator import Coordinator
from sentibank.ingest.planner import Planner
from sentibank.ingest.settings import IngestSettings
from sentibank.ingest.staging import stage
from sentibank.lake.schemas import file_name
from sentibank.lake.tombstones import Tombstone
from sentibank.lake.writing import writing
from sentibank.sources import open_sources
from tests.support.lakes import write_list

IDS = [hashlib.sha256(bytes([n])).hexdigest() for n in range(30)] + ["ab" + "0" * 62, "0" * 64]


@given(st.sets(st.sampled_from(IDS)), st.lists(st.tuples(st.sets(st.sampled_from(IDS)), st.integers(0, 2))))
def test_each_image_is_published_once_however_often_workers_die(stored, batches):
    shards = {}
    claims = Claims(digests(sorted(stored)), shards.__contains__)
    for batch, (ids, deaths) in enumerate(batches):
        for attempt in range(deaths + 1):
            granted = claims.claim(batch, sorted(ids))
            if granted and attempt in (1, deaths):  # Some die before they publish, and some after.
                shards[file_name(granted)] = granted
        claims.close(batch)
    published = [image_id for shard in shards.values() for image_id in shard]
    assert sorted(published) == sorted(set().union(*(ids for ids, _ in batches)) - stored)


def test_a_slow_host_cannot_take_every_slot(tmp_path):
    urls = [f"http://{host}.test/{n}" for host in ("a-slow", "b-quick") for n in range(640)]
    listings, settings = open_sources([str(write_list(tmp_path / "l.csv", urls))]), IngestSettings()

    async def hosts_in_order(coordinator):
        hosts = []
        for ticket in range(11):
            hosts.append((await coordinator.start(ticket))["source"][0].as_py()[7])
            if hosts[-1] == "b":
                await coordinator.finish(ticket)
        return "".join(hosts)

    with writing(tmp_path / "lake", "ingest", create=True) as lake:
        plan = Planner(lake, stage(lake, listings, Tombstone(), tmp_path).files, settings, tmp_path).plan(20)
        assert asyncio.run(hosts_in_order(Coordinator(lake, plan, settings))) == "a" + "b" * 10
