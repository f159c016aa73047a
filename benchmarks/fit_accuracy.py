"""Cross-validated accuracy of `sentibank fit` on Twitter I and FI, as a Markdown table.

    python -m benchmarks.fit_accuracy TWITTER_LAKE FI_LAKE [--seeds 5]

Make each lake with `sentibank run labels.csv`. Twitter I's list needs the columns `label`, `fold5`, `fold4` and
`fold3`; FI's needs `label` and `emotion`. FI has no published folds, so `--seeds` adds the range over random ones.
"""

import argparse
import json
import subprocess
import sys
from typing import Any


def fit(lake: str, *arguments: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "jobs.cli", "fit", "--lake", lake, "--json", *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def with_interval(card: dict[str, Any]) -> str:
    low, high = card["intervals"]["accuracy"]
    return f"{100 * card['accuracy']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def main(twitter: str, fi: str, seeds: int) -> None:
    tasks = {f"Twitter I, {n} agree": (twitter, "--target", "label", "--folds-column", f"fold{n}") for n in (5, 4, 3)}
    unfolded = {"FI, polarity": (fi, "--target", "label"), "FI, eight emotions": (fi, "--target", "emotion")}
    print("| Task | Rows | Embedding | ANP form | Untrained | Majority |\n|---|---|---|---|---|---|")
    for name, arguments in (tasks | unfolded).items():
        card, pairs = fit(*arguments), fit(*arguments, "--features", "anp")
        rivals = (f"{100 * card['baselines'][rival]['accuracy']:.1f}" for rival in ("untrained", "majority"))
        print(f"| {name} | {card['rows']:,} | {with_interval(card)} | {with_interval(pairs)} | {' | '.join(rivals)} |")
    for name, arguments in unfolded.items() if seeds else ():
        found = [100 * fit(*arguments, "--seed", str(seed))["accuracy"] for seed in range(seeds)]
        print(f"\n{name}, {seeds} seeds: mean {sum(found) / seeds:.1f}, from {min(found):.1f} to {max(found):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("twitter")
    parser.add_argument("fi")
    parser.add_argument("--seeds", type=int, default=0)
    main(**vars(parser.parse_args()))
