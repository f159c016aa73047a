"""How good predictions are, with 95% intervals from a bootstrap over groups of near-duplicates.

Each measure takes a weight for every row, so a resample is only a new set of weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

Measures = dict[str, Callable[[np.ndarray], float]]

_RESAMPLES = 1000
_CALIBRATION_BINS = 10


def with_intervals(measures: Measures, groups: np.ndarray, seed: int) -> dict[str, Any]:
    """Each figure by name, and `intervals` with their bounds. One that is undefined is None."""
    random, count = np.random.default_rng(seed), groups.max() + 1
    resamples = (np.bincount(random.integers(count, size=count), minlength=count)[groups] for _ in range(_RESAMPLES))
    with np.errstate(all="ignore"):
        figures = {name: float(measure(np.ones(len(groups)))) for name, measure in measures.items()}
        draws = np.array([[measure(weights) for measure in measures.values()] for weights in resamples])
    finite = {name: column[np.isfinite(column)] for name, column in zip(measures, draws.T, strict=True)}
    intervals = {
        name: np.percentile(kept, (2.5, 97.5)).tolist() if len(kept) else None for name, kept in finite.items()
    }
    return {name: value if np.isfinite(value) else None for name, value in figures.items()} | {"intervals": intervals}


def of_guesses(truth: np.ndarray, guesses: np.ndarray) -> Measures:
    right = guesses == truth
    return {
        "accuracy": _mean(right),
        "balanced_accuracy": lambda w: _mean_of_defined(np.bincount(truth, w * right) / np.bincount(truth, w)),
    }


def of_classes(truth: np.ndarray, probabilities: np.ndarray) -> Measures:
    """AUC is the mean of each class against the rest. Calibration error is over ten bins of confidence."""
    guesses, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    excess, count = confidence - (guesses == truth), probabilities.shape[1]
    areas = [_auc(truth == index, probabilities[:, index]) for index in range(count == 2, count)]
    return of_guesses(truth, guesses) | {
        "auc": lambda w: _mean_of_defined(np.array([area(w) for area in areas])),
        "calibration_error": lambda w: np.abs(np.bincount(bins, w * excess)).sum() / w.sum(),
    }


def of_ranking(truth: np.ndarray, values: np.ndarray) -> Measures:
    return {
        "correlation": _correlation(truth, values),
        "rank_correlation": _correlation(stats.rankdata(truth), stats.rankdata(values)),
    }


def of_errors(truth: np.ndarray, values: np.ndarray) -> Measures:
    square = _mean((truth - values) ** 2)
    return {"mean_absolute_error": _mean(np.abs(truth - values)), "rms_error": lambda w: np.sqrt(square(w))}


def _mean(values: np.ndarray) -> Callable[[np.ndarray], float]:
    return lambda w: (w * values).sum() / w.sum()


def _mean_of_defined(values: np.ndarray) -> float:
    return np.nansum(values) / np.isfinite(values).sum()


def _auc(positive: np.ndarray, scores: np.ndarray) -> Callable[[np.ndarray], float]:
    ranks = np.unique(scores, return_inverse=True)[1]

    def area(weights: np.ndarray) -> float:
        hits, misses = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
        return hits @ (misses.cumsum() - misses / 2) / (hits.sum() * misses.sum())

    return area


def _correlation(first: np.ndarray, second: np.ndarray) -> Callable[[np.ndarray], float]:
    def correlation(weights: np.ndarray) -> float:
        (variance, covariance), (_, other) = np.cov(first, second, aweights=weights, ddof=0)
        return covariance / np.sqrt(variance * other)

    return correlation
