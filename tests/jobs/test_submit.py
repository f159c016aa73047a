"""Submitted jobs on a head and two worker nodes, with an S3 lake and images over HTTP."""

import os
import subprocess
import threading
from datetime import date, timedelta

import pytest

from sentibank.lake.lake import Lake
from tests.support.cluster import BIN, LoopbackCluster, kill_tree, wait_until
from tests.support.lakes import ingest, rows, write_list
from tests.support.pictures import jpeg


@pytest.fixture(scope="module")
def cluster(s3_server):
    with LoopbackCluster() as cluster:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


def start(cluster, *arguments, token=None, cwd=None):
    environment = os.environ | {"RAY_AUTH_TOKEN": token or cluster.token, "RAY_ADDRESS": "http://127.0.0.1:9"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([BIN / "sentibank", *arguments], env=environment, cwd=cwd, text=True, **pipes)


def finish(process):
    output, _ = process.communicate(timeout=400)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in output
    return process.returncode, output


def submit(cluster, *command, **options):
    return finish(start(cluster, "submit", "--address", cluster.url, "--", *command, **options))


def test_two_nights_survive_crashing_files_and_lost_nodes(cluster, cli, bucket, web, tmp_path):
    lake, today = f"{bucket}/lake", date.today()
    job = tmp_path / "job.toml"
    job.write_text(
        f'lake = "{lake}"\nsources = ["{{date}}.csv"]\naddress = "{cluster.url}"\n[ingest]\nallow_private_hosts = true'
    )
    web.routes |= {"/crash": jpeg(900) + b"CRASH", "/later": jpeg(901) + b"CRASH WHEN SCORED"}
    write_list(
        tmp_path / f"{today - timedelta(2)}.csv", (f"{web.url}/{path}" for path in ("1.jpg", "2.jpg", "crash", "later"))
    )
    code, output = finish(start(cluster, "nightly", job))
    assert code == 0, output
    crashed = ("unreadable", "the file crashes the decoder", False)
    assert (
        rows(lake, "SELECT status, reason, sentiment IS NOT NULL FROM results ORDER BY row")
        == [("ok", None, True)] * 2 + [crashed] * 2
    )

    web.seen.clear()
    node_lost = threading.Event()
    web.routes["*"] = lambda request: node_lost.wait(50) and request.reply(200, jpeg(int(request.path[1:-4])))
    write_list(tmp_path / f"{today}.csv", (f"{web.url}/{n}.jpg" for n in range(2, 142)))
    night = start(cluster, "nightly", job)
    wait_until(lambda: len(web.seen) >= 90)
    kill_tree(cluster.nodes[1])
    node_lost.set()
    cluster.add_worker()
    wait_until(lambda: len(Lake(lake).names("scores")) > 1)
    kill_tree(cluster.nodes[2])
    code, output = finish(night)
    assert code == 0, output
    assert set(web.paths) == {f"/{n}.jpg" for n in range(3, 142)}
    assert rows(lake, "SELECT count(*), count(DISTINCT image_id) FROM scores") == [(141, 141)]
    assert rows(lake, "SELECT new_images, scored FROM runs ORDER BY started_at")[0] == (3, 2)
    assert cli("verify", "--lake", lake).code == 0


def test_arguments_arrive_as_typed_and_the_status_comes_back(cluster, tmp_path, web):
    ingest(tmp_path / "a lake", f"{web.url}/1.jpg")
    (tmp_path / "jobs.py").write_text("raise SystemExit('the wrong jobs')")
    text = """$HOME; `id` "x" \\ * é"""
    code, output = submit(cluster, "query", "--lake", "a lake", "--format", "table", f"SELECT '{text}'", cwd=tmp_path)
    assert (code, output.splitlines()[-1].strip()) == (0, text)
    code, output = submit(cluster, "score", "--lake", "a lake", "--gpus", "1", cwd=tmp_path)
    assert code == 2
    assert "can supply 0" in output


def test_a_wrong_token_or_address_is_one_line(cluster):
    assert submit(cluster, "status", token="f" * 64) == (
        1,
        f"Error: {cluster.url} needs the cluster's own token. Put it in RAY_AUTH_TOKEN.\n",
    )
    code, output = finish(start(cluster, "submit", "--address", "http://127.0.0.1:9", "--", "status"))
    assert (code, output.count("\n")) == (1, 1)
