"""The Ray that a run uses: the one that it was submitted to, or a quiet local one, started only if there is work."""

import contextlib
import logging
import os
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from sentibank.errors import SentibankError, UsageError
from sentibank.settings import Settings

QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_THREADS_PER_WORKER = 8
"""Beyond this, the threads of one process would wait for Python's lock."""
_IDLE_SHARE = 0.1
_SCALE_UP_SECONDS = 900

log = logging.getLogger(__name__)


class Resources(Settings):
    cpus: int | None = Field(None, ge=1)
    """The most to use. By default, all."""
    gpus: int | None = Field(None, ge=0)
    """By default, all that there are or that the autoscaler can add; 0 uses none."""
    compile: bool | None = None
    """Whether to compile the network on a GPU. By default, when the job is large enough to repay it."""
    verbose: bool = False


@dataclass(frozen=True)
class Pool:
    """The workers of a stage: what each holds, how many fit now, and the most there may ever be."""

    cpus: float
    gpus: float
    threads: int
    now: int
    most: int | None
    slots: int
    """Items that one worker has in hand at a time."""

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


class Cluster:
    def __init__(self, resources: Resources | None = None) -> None:
        self.resources = resources or Resources()
        self._owned = False
        self._scratch = contextlib.ExitStack()  # It outlives start-up: the head reads its bootstrap file later.
        self._given = os.environ.get("RAY_ADDRESS", "") not in ("", "local")
        self.is_local = not self._given and not ("ray" in sys.modules and sys.modules["ray"].is_initialized())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._owned:
            sys.modules["ray"].shutdown()
        self._scratch.close()

    def start(self) -> Any:
        """The `ray` module, connected."""
        os.environ.update(QUIET_ENVIRONMENT)
        if self.is_local and not self._owned:
            os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        if not self.resources.verbose:
            os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        import ray

        if not ray.is_initialized():
            self._owned = True
            verbose, on_termination = self.resources.verbose, signal.getsignal(signal.SIGTERM)
            options = {"log_to_driver": verbose, "logging_level": logging.INFO if verbose else logging.CRITICAL}
            # Workers put the driver's folder first on their path, where a user's jobs.py would hide ours.
            empty = self._scratch.enter_context(tempfile.TemporaryDirectory(prefix="sentibank-"))
            with contextlib.chdir(empty), contextlib.nullcontext() if verbose else _muted_stderr():
                if self._given:
                    _connect(ray, options)
                else:
                    _start_local(ray, Path(empty), options | {"num_cpus": self.resources.cpus or _allowed_cpus()})
            if on_termination is signal.default_int_handler:  # Ray's own handler aborts with a stack dump.
                signal.signal(signal.SIGTERM, on_termination)
            _configure_ray_data(verbose)
        return ray

    def cpu_pool(self, slots: int, one_core_each: bool = False) -> Pool:
        """Workers that share out every CPU. A stage's input is already in memory, so it needs no CPU left free."""
        nodes = self._free("CPU")
        usable = [min(cpus, self.resources.cpus or cpus) for cpus in nodes]
        sizes = range(1, 2 if one_core_each else _THREADS_PER_WORKER + 1)
        threads = max(size for size in sizes if sum(cpus % size for cpus in usable) <= _IDLE_SHARE * sum(usable))
        now = sum(cpus // threads for cpus in nodes)
        most = self.resources.cpus // threads if self.resources.cpus else None if self._ceiling("CPU") else now
        return Pool(threads, 0, threads, min(now, most or now), most, slots)

    def gpus(self) -> int:
        """How many to use. More than the cluster can ever have is an error, where Ray would wait for ever."""
        if self.resources.gpus == 0:
            return 0
        possible = max(self.start().cluster_resources().get("GPU", 0), self._ceiling("GPU"))
        if (self.resources.gpus or 0) > possible:
            raise UsageError(
                f"{self.resources.gpus} GPUs were asked for, and the cluster can supply {possible:g}. Lower --gpus."
            )
        return self.resources.gpus or int(possible)

    def model_pool(self, workers_per_gpu: int = 1) -> Pool:
        """Workers for a network: on GPUs if there are any, else on CPUs."""
        if not (gpus := self.gpus()):
            return self.cpu_pool(slots=2)
        now = min(gpus, sum(self._free("GPU")))
        return Pool(0, 1 / workers_per_gpu, 4, now * workers_per_gpu, gpus * workers_per_gpu, 4 // workers_per_gpu)

    def _free(self, resource: str) -> list[int]:
        """What each node has free. With none, ask the autoscaler for one and wait."""
        ray = self.start()

        def counts() -> list[int]:
            if self.is_local:
                return [int(ray.cluster_resources().get(resource, 0))]
            nodes = ray._private.state.available_resources_per_node().values()
            return [int(node[resource]) for node in nodes if node.get(resource, 0) >= 1]

        for _ in range(20):  # The last stage's workers take a moment to hand theirs back.
            if sum(counts()) >= ray.cluster_resources().get(resource, 0):
                break
            time.sleep(0.1)
        if not any(counts()):
            if not ray.cluster_resources().get(resource) and not self._ceiling(resource):
                raise UsageError(f"The cluster has no {resource} for workers, and no autoscaler that could add one.")
            log.info("Waiting for a free %s.", resource)
            request = ray.util.placement_group([{resource: 1}])
            granted = request.wait(_SCALE_UP_SECONDS)
            ray.util.remove_placement_group(request)
            if not granted:
                raise SentibankError(f"No {resource} came free in {_SCALE_UP_SECONDS} s. See `ray status`.")
        return counts() or [1]

    def _ceiling(self, resource: str) -> int:
        """The most that the autoscaler may bring up; 0 without one."""
        config = None if self.is_local else self.start()._private.state.state.get_max_resources_from_cluster_config()
        return (config or {}).get(resource, 0)


@contextlib.contextmanager
def _muted_stderr() -> Iterator[None]:
    """Ray's core announces its log level, whatever that is. A failure to start is raised, and isn't lost."""
    real = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(real, 2)
        os.close(real)


def _allowed_cpus() -> int | None:
    """Ray minds a container's quota, and not the cores that taskset or Slurm have left this process."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if allowed == os.cpu_count() else allowed


def _connect(ray: Any, options: dict[str, Any]) -> None:
    try:
        ray.init(**options)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise SentibankError(
            f"Can't join the Ray cluster that RAY_ADDRESS names: {' '.join(str(error).split())}"
        ) from None


def _start_local(ray: Any, scratch: Path, options: dict[str, Any]) -> None:
    """A Ray head asks cloud metadata addresses who it is, unless its home folder holds a bootstrap file."""
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # Loopback only, even if the caller imported Ray first.
    home = str(Path.home())
    os.environ["HOME"] = str(scratch)
    try:
        ray.init("local", include_dashboard=False, runtime_env={"env_vars": {"HOME": home}}, **options)
    finally:
        os.environ["HOME"] = home


def _configure_ray_data(verbose: bool) -> None:
    from ray.data import DataContext

    context = DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.memory_usage_poll_interval_s = None  # It costs each item a thread, for figures that nothing reads.
    if not verbose:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
