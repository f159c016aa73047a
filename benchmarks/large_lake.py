"""Time `query`, `search` and `report` on a lake from `synthetic_lake.py`, each as a new process, start-up included.

python -m benchmarks.large_lake LAKE
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jobs.output import print_table
from sentibank import open_lake


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak resident gigabytes. One process needs no sampling: the kernel has all three."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "jobs.cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"sentibank {' '.join(arguments)} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def main(lake: str) -> None:
    anp = open_lake(lake).query("SELECT name FROM anps LIMIT 1")["name"][0].as_py()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        commands = {
            "query, scores": ["query", "SELECT polarity, count(*), avg(sentiment) FROM scores GROUP BY 1"],
            "query, results": ["query", "SELECT brand, count(*), avg(sentiment) FROM results GROUP BY 1"],
            "search by ANP": ["search", anp],
            "report by date": ["report", str(report), "--by", "posted"],
            "report by brand": ["report", str(report), "--by", "brand"],
        }
        rows = [(name, *measure([*arguments, "--lake", lake])) for name, arguments in commands.items()]
        print_table(["command", "seconds", "CPU seconds", "peak GB"], rows)
        print(f"The last report has {report.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lake")
    main(parser.parse_args().lake)
