"""Times whole commands, with the CPU and memory of every process that they start."""

import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from pipelines.cluster import QUIET_ENVIRONMENT

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
PEERS = Path(os.environ.get("PEERS", ROOT / ".peers"))
SENTIBANK = [sys.executable, "-m", "jobs.cli"]

_NO_TELEMETRY = QUIET_ENVIRONMENT | {"DO_NOT_TRACK": "1", "NO_ALBUMENTATIONS_UPDATE": "1", "WANDB_MODE": "disabled"}
_NO_TELEMETRY |= {"SCARF_NO_ANALYTICS": "true", "DAFT_ANALYTICS_ENABLED": "0", "AWS_EC2_METADATA_DISABLED": "true"}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak of all its processes together, with shared pages counted once."""


def measure(command: Sequence[object], environment: dict[str, str] | None = None) -> Cost:
    """Ray doesn't wait for its workers, so their CPU time is sampled and can't be had from the system's totals."""
    cpu: dict[int, float] = {}
    peak, ticks = 0, 0
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        settings = os.environ | _NO_TELEMETRY | {"RAY_AUTH_TOKEN": secrets.token_hex(32)} | (environment or {})
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=settings, cwd=ROOT)
        while process.poll() is None:
            memory, ticks = 0, ticks + 1
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, root.memory_info().rss)  # It is cheap, and a short command needs every sample.
                for member in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        cpu[member.pid] = sum(member.cpu_times()[:2])
                        memory += member.memory_full_info().pss if ticks % 10 == 3 else 0
            peak = max(peak, memory)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        wall = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
    return Cost(wall, sum(cpu.values()), peak / 1e6)


def compare(contenders: dict[str, Callable[[int], Cost]], few: int, many: int, repeats: int) -> None:
    """Run each on `few` and on `many` images, interleaved. The difference gives the steady rate, free of start-up."""
    costs: dict[str, list[tuple[Cost, Cost]]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            costs[name].append((run(few), run(many)))
    print(f"\n| | {few} images, s | {many:,} images, s | Steady, images/s (range) | Per CPU-s | Peak MB | Ours, x |")
    print("|---" * 7 + "|")
    ours = None
    for name, runs in costs.items():
        rates = [(many - few) / (large.wall - small.wall) for small, large in runs]
        per_cpu = statistics.median((many - few) / (large.cpu - small.cpu) for small, large in runs)
        cold, whole = (statistics.median(run[index].wall for run in runs) for index in (0, 1))
        rate = statistics.median(rates)
        ours = ours or (rate, per_cpu)
        cells = [name, f"{cold:.1f}", f"{whole:.1f}", f"{rate:,.1f} ({min(rates):,.1f} to {max(rates):,.1f})"]
        cells += [f"{per_cpu:,.1f}", f"{max(large.megabytes for _, large in runs):,.0f}"]
        print("|", " | ".join(cells), f"| {ours[0] / rate:.2f} wall, {ours[1] / per_cpu:.2f} CPU |", flush=True)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sentibank-bench-") as folder:
        yield Path(folder)
