"""From photos to an answer, in Python.

    python examples/analysis.py [FOLDER]

It writes a lake, a report and a workbook into FOLDER, by default build/analysis.
"""

import sys
from pathlib import Path

import sentibank
from pipelines.run import Job, run_job
from sentibank.export.files import export
from sentibank.fitting.fit import fit
from sentibank.fitting.settings import FitSettings
from sentibank.report.assemble import write_report
from sentibank.report.settings import ReportSettings

EXAMPLES = Path(__file__).parent


def main(folder: Path) -> None:
    # A few images need no lake and no Ray.
    model = sentibank.load_model()
    [cat] = model.predict(EXAMPLES / "photos" / "cat.jpg").to_pylist()
    print(f"The cat: {cat['sentiment']:+.2f}, {', '.join(cat['top_anps'][:3])}")

    # A list goes through the pipeline, which does only what is missing.
    run_job(Job(lake=str(folder / "lake"), sources=(str(EXAMPLES / "photos.csv"),)))
    lake = sentibank.open_lake(folder / "lake")
    for row in lake.query("SELECT subject, avg(sentiment) AS mean FROM results GROUP BY 1 ORDER BY 1").to_pylist():
        print(f"{row['subject']}: {row['mean']:+.2f}")

    # Learn one of the list's columns. Twelve photos are too few to trust, and the interval says so.
    card = fit(lake, FitSettings(target="subject", name="subject"))
    low, high = card["intervals"]["accuracy"]
    print(f"Accuracy: {card['accuracy']:.0%} ({low:.0%} to {high:.0%})")

    write_report(lake, str(folder / "report.html"), ReportSettings(by="subject"))
    export(lake, str(folder / "results.xlsx"))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/analysis"))
