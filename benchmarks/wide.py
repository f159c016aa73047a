"""Every other command on made-up lakes, each ten times the last: python -m benchmarks.wide [--rows 10000 100000]

Each is a new process, start-up included. A million rows need 30 GB of temporary space.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpus, synthetic_lake
from benchmarks.measure import SENTIBANK, measure, scratch
from sentibank.ontology.files import default_ontology

_LARGEST_FOR_FILES = 100_000
"""A workbook or a wide table of more rows is no use to the programs that open them."""
_READ_IN_PYTHON = "import sys, sentibank; sentibank.open_lake(sys.argv[-1]).query('FROM results')"


def calls(folder: Path, rows: int) -> Iterator[tuple[str, list[object]]]:
    """The readers first, since the writers change the lake."""
    anps = [anp.name for anp in default_ontology()]
    (ontology := folder / "reversed.txt").write_text("\n".join(reversed(anps)))
    yield "`status`", ["status"]
    yield "`query`, a mean by group", ["query", "SELECT brand, count(*), avg(sentiment) FROM results GROUP BY 1"]
    yield "`lake.query`, every row", [sys.executable, "-c", _READ_IN_PYTHON]
    yield "`search` by ANP", ["search", anps[0]]
    yield "`search` by text", ["search", "a crowded beach at sunset"]
    yield "`report --by` a date", ["report", folder / "report.html", "--by", "posted"]
    for ending in ("csv", "jsonl", "parquet", *["xlsx"] * (rows <= _LARGEST_FOR_FILES)):
        yield f"`export` as {ending}", ["export", folder / f"out.{ending}"]
    if rows <= _LARGEST_FOR_FILES:
        yield "`export --wide` as csv", ["export", folder / "out.csv", "--wide"]
    yield "`verify`", ["verify"]
    yield "`fit`, twelve classes", ["fit", "--target", "brand"]
    yield "`fit --name`, a number", ["fit", "--target", "likes", "--name", "likes"]
    yield "`run` with nothing to do", ["run", folder / "posts.csv"]
    yield "`score --ontology`, a new head", ["score", "--ontology", ontology]
    yield "`split`", ["split", "--min-images", 30, "--test-per-anp", 10]
    yield "`train`, a probe for 300 steps", ["train", "--name", "probe", "--steps", 300]
    yield "`evaluate`", ["evaluate"]
    yield "`ontology build`", ["ontology", "build", "--output", folder / "found.csv"]
    yield "`forget --owner`", ["forget", "--owner", "owner7"]
    yield "`ingest` of 1,000 photos", ["ingest", corpus.write(folder / "new", "flickr", 1000)]
    yield "`score` of those", ["score"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    sizes, cells = parser.parse_args().rows, defaultdict(list)
    for rows in sizes:
        with scratch() as folder:
            synthetic_lake.build(folder / "lake", folder / "posts.csv", rows)
            for title, call in calls(folder, rows):
                cost = measure([*(() if call[0] == sys.executable else SENTIBANK), *call, "--lake", folder / "lake"])
                cells[title].append(f"{cost.wall:.1f} s, {cost.megabytes / 1000:.1f} GB")
                print(f"{rows:,} rows, {title}: {cells[title][-1]}", file=sys.stderr, flush=True)
    print("| Rows |", " | ".join(f"{rows:,}" for rows in sizes), "|\n" + "|---" * (1 + len(sizes)) + "|")
    for title, found in cells.items():
        print(f"| {title} |", " | ".join(found + [""] * (len(sizes) - len(found))), "|")


if __name__ == "__main__":
    main()
