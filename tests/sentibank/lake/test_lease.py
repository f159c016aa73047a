import json
import subprocess
import sys
import time

import pytest

from sentibank.errors import SentibankError, UsageError
from sentibank.lake import lease
from sentibank.lake.lake import Lake
from sentibank.lake.writing import writing


def edit_lease(store, **changes):
    old = store.read(lease.KEY)
    assert store.swap(lease.KEY, old, json.dumps(json.loads(old) | changes).encode())


def test_a_second_writer_is_told_who_holds_the_lease(location):
    with (
        writing(location, "ingest", create=True),
        pytest.raises(lease.LeaseError, match=r"sentibank ingest.*pid \d+ on"),
    ):
        writing(location, "score").__enter__()
    with writing(location, "score") as lake:
        assert lease.holder(lake.store)["command"] == "score"
    assert lease.holder(lake.store) is None


def test_a_dead_holder_on_this_host_loses_the_lease_at_once(tmp_path):
    script = (
        "import os, sys; from sentibank.lake.writing import writing\n"
        "with writing(sys.argv[1], 'run', True): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    with writing(tmp_path, "score") as lake:
        lake.put("probe", b"mine")
    assert (tmp_path / "probe").read_bytes() == b"mine"


def test_a_holder_elsewhere_keeps_it_until_it_expires_and_then_publishes_nothing(location):
    with writing(location, "run", create=True) as first:
        edit_lease(first.store, machine="another", pid=2**22 + 1)
        with pytest.raises(lease.LeaseError):
            writing(location, "run").__enter__()
        edit_lease(first.store, expires=time.time() - 1)
        with writing(location, "run"), pytest.raises(lease.LeaseError, match="lost its lease"):
            first.put("scores/late.parquet", b"")
        assert first.keys("scores") == []


def test_the_heartbeat_moves_the_expiry_on(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    with writing(tmp_path, "run", create=True) as lake:
        first = lease.holder(lake.store)["expires"]
        assert any(time.sleep(0.01) or lease.holder(lake.store)["expires"] > first for _ in range(3000))


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "lake.json").write_text('{"format_version": 99}')
    with pytest.raises(SentibankError, match="format version 99"):
        Lake(tmp_path)


def test_a_folder_with_someone_elses_files_is_not_made_a_lake(tmp_path):
    (tmp_path / "staging").mkdir()
    (tmp_path / "staging" / "thesis.doc").write_text("precious")
    with pytest.raises(UsageError, match="not a lake"):
        writing(tmp_path, "run", create=True).__enter__()
    assert (tmp_path / "staging" / "thesis.doc").exists()


def test_a_lease_emptied_by_a_power_cut_is_free(tmp_path):
    with writing(tmp_path, "run", create=True):
        pass
    (tmp_path / lease.KEY).write_bytes(b"")
    with writing(tmp_path, "run") as lake:
        assert lease.holder(lake.store)["command"] == "run"
