"""Fixtures for the whole suite. Nothing here reaches beyond loopback, apart from the model hub."""

import json
import os
import shutil
import signal
import socket
import sys
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from pipelines.cluster import QUIET_ENVIRONMENT, Cluster, Resources
from tests.support import EXAMPLES, ROOT
from tests.support.web import WebServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

with socket.socket() as _probe:
    _probe.bind(("127.0.0.1", 0))
    S3_PORT = _probe.getsockname()[1]

for _name in list(os.environ):
    if _name.startswith(("AWS_", "SENTIBANK_", "FLICKR_")) or _name == "RAY_ADDRESS":
        del os.environ[_name]
os.environ |= QUIET_ENVIRONMENT | {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret-never-logged",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "FLICKR_API_ENDPOINT": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@pytest.fixture(scope="session")
def shared():
    """Public research data that lies beside the checkout and is never committed."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is missing")
    return folder


@pytest.fixture(scope="session")
def ray_session():
    """One quiet local Ray with two CPUs, which commands run in this process then join."""
    with Cluster(Resources(cpus=2)) as cluster:
        yield cluster.start()


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", S3_PORT, verbose=False)
    server.start()
    yield
    server.stop()


@pytest.fixture
def bucket(s3_server):
    """The s3:// URL of a new, empty bucket."""
    import boto3

    name = f"test-{uuid.uuid4().hex}"
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    """Where a lake may go, once on disk and once on S3."""
    return str(tmp_path / "a [l'aké]") if request.param == "folder" else request.getfixturevalue("bucket") + "/a/lake"


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. A command that needs Ray also needs `ray_session`."""
    from jobs.cli import main

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sentibank", *map(str, arguments)])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ended:
            main()
        signal.signal(signal.SIGTERM, handler)
        return Result(ended.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def _example_lake(ray_session, tmp_path_factory):
    from pipelines.run import Job, run_job

    folder = tmp_path_factory.mktemp("examples") / "lake"
    run_job(Job(lake=str(folder), sources=(str(EXAMPLES / "photos.csv"),)))
    return folder


@pytest.fixture
def example_lake(_example_lake, tmp_path) -> Path:
    """A private copy of the example photos' lake, scored with the default model."""
    return shutil.copytree(_example_lake, tmp_path / "lake")


@pytest.fixture(scope="session")
def _walls(tmp_path_factory):
    from tests.support.training import wall_lake

    folder = tmp_path_factory.mktemp("walls")
    return wall_lake(folder / "lake", folder / "photos")


@pytest.fixture
def walls(_walls, tmp_path) -> Path:
    """A private copy of a small split lake of red, green and blue pictures."""
    return shutil.copytree(_walls, tmp_path / "walls")
