"""The untrained head, `svm` and `probe` on the same classes, over several splits.

    python -m benchmarks.recipes LAKE [--min-images 30] [--test-per-anp 10] [--seeds 5]

LAKE is a local, scored lake with labels. Test images stay in test, so each seed splits a copy of it. The loop that
Ray Train's workers run is run here, in one process.
"""

import argparse
import shutil
from collections import defaultdict

import numpy as np
import torch

from benchmarks.measure import scratch
from sentibank.evaluation.study import evaluate
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.training.loop import Trainer
from sentibank.training.plan import make_plan, publish, split_anps
from sentibank.training.recipes import RECIPES
from sentibank.training.sides import SplitSettings
from sentibank.training.split import write_split


def unscored() -> None:
    raise SystemExit("Run `sentibank score` on the lake first.")


def one_split(location: str, settings: SplitSettings) -> dict[str, list[float]]:
    """Each model's top-1, top-5 and mean AP at 20."""
    with scratch() as folder:
        copy = shutil.copytree(
            location, folder / "lake", ignore=shutil.ignore_patterns("splits", "retired", "lease.json")
        )
        with writing(copy, "benchmark") as lake:
            write_split(lake, settings)
            models = [registry.built_in("default")]
            for name in ("svm", "probe"):
                recipe = RECIPES[name].model_copy(update={"seed": settings.seed})
                plan = make_plan(lake, name, recipe, models[0].backbone, split_anps(lake), unscored)
                Trainer(lake, plan, torch.device("cpu")).run()
                models.append(publish(lake, plan, {}))
            results = evaluate(lake, models)["models"]
    return {
        one["name"]: [part["value"] for part in (*list(one["overall"].values())[:2], one["retrieval"]["mean_ap"])]
        for one in results
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake")
    for flag, default in (("--min-images", 30), ("--test-per-anp", 10), ("--seeds", 5)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    torch.set_num_threads(1)
    figures = defaultdict(list)
    for seed in range(options.seeds):
        settings = SplitSettings(min_images=options.min_images, test_per_anp=options.test_per_anp, seed=seed)
        for name, values in one_split(options.lake, settings).items():
            figures[name].append(values)
    print("| Per cent, mean ± standard error | Top-1 | Top-5 | Mean AP at 20 |\n|---|---|---|---|")
    for name, rows in figures.items():
        means, errors = 100 * np.mean(rows, axis=0), 100 * np.std(rows, axis=0, ddof=1) / len(rows) ** 0.5
        print(
            f"| {name} |",
            " | ".join(f"{mean:.1f} ± {error:.1f}" for mean, error in zip(means, errors, strict=True)),
            "|",
        )


if __name__ == "__main__":
    main()
