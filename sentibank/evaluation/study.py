"""The paper's Table 2 and Figures 2 to 4, as plain data."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sentibank.errors import UsageError
from sentibank.evaluation import judgements, metrics
from sentibank.evaluation.judgements import Judgements
from sentibank.evaluation.metrics import TOP_K, Estimate
from sentibank.evaluation.scores import anp_scores, is_untrained
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.head import TOP_ANPS
from sentibank.models.model import Model
from sentibank.training.seen import seen_by
from sentibank.training.split import read_split

DETECTABLE = 1200
_EXAMPLES = 12

log = logging.getLogger(__name__)


def choose_models(lake: Lake, names: Sequence[str]) -> list[Model]:
    """By default, the lake's current model and the one trained last."""
    trained = [record["id"] for record in registry.stored(lake) if "recipe" in record["card"]]
    models = [registry.choose(lake, name) for name in names or [lake.current_model or "default", *trained[-1:]]]
    return list({model.id: model for model in models}.values())


def evaluate(
    lake: Lake, models: Sequence[Model], judged: str | None = None, detectable: int = DETECTABLE, regions: bool = False
) -> dict[str, Any]:
    """Annotation on the test split, and retrieval on it or on the file `judged`."""
    test, seen = read_split(lake, "test"), seen_by(lake, (model.id for model in models))
    unseen = test.filter([image_id not in seen for image_id in test["image_id"].to_pylist()]) if seen else test
    if not len(unseen):
        raise UsageError("No test image is left that these models haven't learnt from. Split or train again.")
    if len(unseen) < len(test):
        log.warning(f"{len(test) - len(unseen):,} test labels are left out: a model has learnt from their images.")
    (image_ids, images), (anps, labels) = (_coded(unseen[column].to_pylist()) for column in ("image_id", "anp"))
    queries = judgements.from_file(lake, judged, seen) if judged else judgements.from_labels(lake, image_ids, anps)
    results = []
    for model in models:
        scores = anp_scores(lake, model, image_ids, anps)
        lacking = _warn_of_lacking(model, scores, anps, "the split's")
        asked = list(queries.queries) if judged else anps
        ranking = anp_scores(lake, model, queries.image_ids, asked, regions) if judged or regions else scores
        if judged:
            _warn_of_lacking(model, ranking, asked, "the judged")
        results.append(
            {"name": model.name, "id": model.id, "untrained": is_untrained(model), "lacking_anps": lacking}
            | _annotation(metrics.label_ranks(scores[images], labels), images, labels, anps, detectable)
            | {"retrieval": retrieval(ranking, asked, queries)}
            | {"examples": _examples(scores, image_ids, anps, images, labels)}
        )
    sizes = {"anps": len(anps), "images": len(image_ids), "labels": len(unseen)}
    return {"test": sizes, "retrieval_by": "judgements" if judged else "labels", "models": results}


def _warn_of_lacking(model: Model, scores: np.ndarray, anps: Sequence[str], whose: str) -> int:
    if lacking := [anp for anp, score in zip(anps, scores[0], strict=True) if score == -np.inf]:
        log.warning(f"{model.name} lacks {len(lacking):,} of {whose} ANPs, such as {lacking[0]}; they count as misses.")
    return len(lacking)


def retrieval(scores: np.ndarray, anps: Sequence[str], judged: Judgements) -> dict[str, Any]:
    """AP at 20 for each pair, by noun and overall. `scores` has a row for each judged image and a column per pair."""
    columns = {anp: column for column, anp in enumerate(anps)}
    per_anp = {
        anp: metrics.average_precision(scores[places, columns[anp]], relevant)
        for anp, (places, relevant) in judged.queries.items()
    }
    nouns: defaultdict[str, list[float]] = defaultdict(list)
    for anp, precision in per_anp.items():
        nouns[anp.partition("_")[2]].append(precision)
    largest_first = sorted(nouns.items(), key=lambda item: (-len(item[1]), item[0]))
    return {
        "mean_ap": metrics.mean(np.array(list(per_anp.values()))) if per_anp else None,
        "by_noun": {
            noun: {"anps": len(found), "mean_ap": metrics.mean(np.array(found))} for noun, found in largest_first
        },
        "per_anp": per_anp,
    }


def _annotation(
    ranks: np.ndarray, images: np.ndarray, labels: np.ndarray, anps: Sequence[str], detectable: int
) -> dict[str, Any]:
    def accuracy(rows: np.ndarray) -> dict[str, Estimate]:
        """An image's several labels are not independent trials, so the interval counts images."""
        return {f"top_{k}": metrics.proportion((ranks[rows] <= k).mean(), len(np.unique(images[rows]))) for k in TOP_K}

    per_anp = [accuracy(labels == label) for label in range(len(anps))]
    ranked = sorted(range(len(anps)), key=lambda label: [-per_anp[label][f"top_{k}"]["value"] for k in TOP_K[::-1]])
    return {
        "overall": accuracy(np.ones(len(ranks), bool)),
        "detectable": {"anps": len(ranked[:detectable]), **accuracy(np.isin(labels, ranked[:detectable]))},
        "ranked_top_10": [per_anp[label]["top_10"]["value"] for label in ranked[:detectable]],
        "per_anp": {anps[label]: per_anp[label] for label in ranked},
    }


def _examples(
    scores: np.ndarray, image_ids: Sequence[str], anps: Sequence[str], images: np.ndarray, labels: np.ndarray
) -> list[dict[str, Any]]:
    """Ids are hashes, so the first few are a fair sample, and the same one for every model."""
    return [
        {
            "image_id": image_id,
            "labels": [anps[label] for label in labels[images == row]],
            "top_anps": [anps[top] for top in np.argsort(-scores[row])[:TOP_ANPS] if scores[row, top] > -np.inf],
        }
        for row, image_id in enumerate(image_ids[:_EXAMPLES])
    ]


def _coded(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct.tolist(), codes
