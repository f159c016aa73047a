"""A run that is cut short at any point leaves readable tables, and the next one ends where a clean run would."""

import errno
import itertools
import os
import random
import signal
import subprocess
import time
from unittest import mock

import duckdb
import numpy as np
import psutil
import pytest

from sentibank.errors import SentibankError
from sentibank.lake import schemas
from sentibank.lake.lake import LakeWriter
from sentibank.lake.writing import writing
from tests.support.cluster import BIN, wait_until
from tests.support.lakes import ingest, rows, write_list
from tests.support.pictures import encoded, jpeg, picture


def listed(tmp_path, web, count):
    web.routes |= {"/copy": jpeg(1), "/near": encoded(picture(2), "PNG")}
    paths = ["copy", "near", "none", *(f"{n}.jpg" for n in range(count))]
    return write_list(tmp_path / "list.csv", (f"{web.url}/{path}" for path in paths))


def assert_same_tables(lake, clean):
    """The head's matrix products round by an image's place in its shard, so scores agree only to float32's digits."""
    exact = ["FROM inputs", "SELECT * EXCLUDE (ingested_at) FROM photos", "FROM images", "FROM groups"]
    exact += [
        "SELECT image_id, embedding FROM features",
        "SELECT image_id, top_anps[1], polarity, emotion, scene FROM scores",
    ]
    for sql in exact:
        assert rows(lake, f"{sql} ORDER BY ALL") == rows(clean, f"{sql} ORDER BY ALL")
    for sql in ("SELECT anp FROM features", "SELECT sentiment, COLUMNS('^p_') FROM scores"):
        ours, theirs = (rows(location, f"{sql} ORDER BY image_id") for location in (lake, clean))
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def assert_readable(lake):
    for table, key in {
        "inputs": "row",
        "photos": "source",
        "images": "image_id",
        "groups": "image_id",
        "scores": "image_id",
    }.items():
        if files := [str(path) for path in (lake / table).rglob("*.parquet")]:
            assert duckdb.read_parquet(files).aggregate(f'count(*) = count(DISTINCT "{key}")').fetchall() == [(True,)]


def test_a_disk_that_fills_at_any_write_loses_nothing(cli, tmp_path, web):
    source, real = listed(tmp_path, web, 140), LakeWriter.check_lease
    ingest(tmp_path / "clean", source)
    for allowed in range(8):
        lake, writes = tmp_path / f"lake{allowed}", itertools.count()

        def filling(writer, writes=writes, allowed=allowed):
            if next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            real(writer)

        with mock.patch.object(LakeWriter, "check_lease", filling), pytest.raises(OSError, match="No space"):
            ingest(lake, source)
        assert_readable(lake)
        ingest(lake, source)
        assert_same_tables(lake, tmp_path / "clean")
    assert cli("verify", "--lake", lake).code == 0


def test_an_s3_outage_is_one_line(tmp_path):
    environment = os.environ | {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_MAX_ATTEMPTS": "1"}
    done = subprocess.run(
        [BIN / "sentibank", "score", "--lake", "s3://b/lake"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (
        1,
        "Error: S3 can't be reached (EndpointConnectionError): s3://b/lake/lake.json\n",
    )


def test_a_worker_that_cannot_see_the_lake_says_so(tmp_path):
    from pipelines.stage import check_node
    from sentibank import __version__

    with writing(tmp_path, "score", create=True) as lake:
        with pytest.raises(SentibankError, match="the driver has 0"):
            check_node(lake, "0.0")
        (tmp_path / "lake.json").unlink()
        with pytest.raises(SentibankError, match="can't see the lake"):
            check_node(lake, __version__)


def run(source, lake, **options):
    command = [BIN / "sentibank", "run", source, "--lake", lake, "--allow-private-hosts"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def test_ctrl_c_on_one_core_stops_ray_and_keeps_finished_work(tmp_path, web):
    """Also from a folder whose own modules have our packages' names."""
    for name in ("jobs", "pipelines"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    lake = tmp_path / "lake"
    process = run(
        listed(tmp_path, web, 600),
        lake,
        cwd=tmp_path,
        start_new_session=True,
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    wait_until(lambda: any((lake / "scores").rglob("*.parquet")) or process.poll() is not None)
    started = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    assert [child for child in psutil.wait_procs(started, 20)[1] if child.status() != psutil.STATUS_ZOMBIE] == []
    assert_readable(lake)
    assert 0 < rows(lake, "SELECT count(*) FROM scores")[0][0] < 600


@pytest.mark.slow
def test_a_driver_killed_at_twenty_random_moments(cli, tmp_path, web):
    """A kill comes a moment after a random number of new files, so that it falls in every stage on any machine."""
    source, lake, chance = listed(tmp_path, web, 1500), tmp_path / "lake", random.Random(7)
    assert run(source, tmp_path / "clean").wait() == 0

    def published():
        return sum(1 for table in schemas.TABLES for _ in (lake / table).rglob("*.parquet"))

    for _ in range(20):
        target, process = published() + chance.choice([0, 0, 1, 1, 2, 3]), run(source, lake)
        early = target == published()
        wait_until(lambda target=target, process=process: published() >= target or process.poll() is not None)
        time.sleep(chance.uniform(0, 8 if early else 0.05))
        assert process.poll() is None
        process.kill()
        process.wait()
        assert_readable(lake)
    assert run(source, lake).wait() == 0
    assert_same_tables(lake, tmp_path / "clean")
    assert cli("verify", "--lake", lake).code == 0
