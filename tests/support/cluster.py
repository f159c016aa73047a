"""A real Ray cluster of several nodes on loopback, with its token on and nothing contacted beyond this machine."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from pipelines.cluster import QUIET_ENVIRONMENT

BIN = Path(sys.executable).parent

_START = """
import ray._private.ray_constants as constants, ray._private.services as services, ray.scripts.scripts as scripts
constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
scripts.main()
"""
"""`ray start`, which refuses a second node in loopback-only mode. Its children stay in that mode."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    for _ in range(seconds * 20):
        if found := condition():
            return found
        time.sleep(0.05)
    raise TimeoutError(condition)


def kill_tree(process):
    """SIGKILL a process that a test started, and all that it started."""
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class LoopbackCluster:
    """A head with no CPU of its own. `add_worker` adds a node with one."""

    def __enter__(self):
        self._home = Path(tempfile.mkdtemp(prefix="ray"))
        (self._home / "ray_bootstrap_config.yaml").write_text("{}")
        self.token, self._port, dashboard = secrets.token_hex(32), free_port(), free_port()
        self.url, self.nodes = f"http://127.0.0.1:{dashboard}", []
        self._environment = (
            os.environ
            | QUIET_ENVIRONMENT
            | {
                "HOME": str(self._home),
                "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
                "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
                "PYTHONPATH": str(Path(__file__).parent / "crashing"),
                "RAY_AUTH_TOKEN": self.token,
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
                "RAY_health_check_period_ms": "1000",
            }
        )
        self._start(
            "--head",
            f"--port={self._port}",
            f"--dashboard-port={dashboard}",
            "--num-cpus=0",
            f"--temp-dir={self._home}",
        )
        return self

    def add_worker(self):
        return self._start(f"--address=127.0.0.1:{self._port}", "--num-cpus=1")

    def _start(self, *options):
        log = self._home / f"node{len(self.nodes)}.log"
        common = [
            "--block",
            "--node-ip-address=127.0.0.1",
            "--object-store-memory=100000000",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        command = [
            sys.executable,
            "-c",
            _START,
            "start",
            *common,
            f"--dashboard-agent-listen-port={free_port()}",
            *options,
        ]
        with log.open("w") as stream:
            node = subprocess.Popen(
                command, env=self._environment | {"PYTHONUNBUFFERED": "1"}, stdout=stream, stderr=stream, cwd=self._home
            )
        self.nodes.append(node)
        wait_until(lambda: "--block" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def __exit__(self, *error):
        for node in reversed(self.nodes):
            kill_tree(node)
        shutil.rmtree(self._home, ignore_errors=True)
