"""Penalised linear models, and their cross-validation. Every setting is chosen from the training rows alone."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from sentibank.fitting.heads import Layer

_FREEDOMS = (0.03, 0.3, 1, 3, 10, 30, 100)
"""The inverse penalties that are tried, for features scaled to a mean square length of 1."""
_INNER_FOLDS = 5
_ROWS_TO_CHOOSE_ON = 2500
_HEAVY_SKEW = 2.0
_ABSENT = -30.0
"""The logit of a class that no training row has."""


def deal_folds(groups: np.ndarray, strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold for each row. Whole groups are dealt in turn, in the order of their class or number."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), strata[first]))
    return (np.argsort(order) % count)[inverse]


def cross_validate(
    features: np.ndarray, targets: np.ndarray, classes: int, groups: np.ndarray, folds: np.ndarray, seed: int
) -> np.ndarray:
    """Each row's outputs from a layer that never saw its fold."""
    outputs = np.empty((len(targets), max(classes, 1)))
    for train, test in splits(folds):
        outputs[test] = learn(features[train], targets[train], classes, groups[train], seed).apply(features[test])
    return outputs


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((folds != fold, folds == fold) for fold in np.unique(folds))


def learn(features: np.ndarray, targets: np.ndarray, classes: int, groups: np.ndarray, seed: int) -> Layer:
    """Logistic regression for `classes` classes, or with none, ridge regression."""
    log_scale = not classes and targets.min() >= 0 and np.ptp(targets) > 0 and stats.skew(targets) > _HEAVY_SKEW
    targets = np.log1p(targets) if log_scale else targets
    centre = features.mean(axis=0)
    features = features - centre
    length = np.linalg.norm(features) / np.sqrt(len(features)) or 1.0
    features /= length
    freedom, sharpness = _choose(features, targets, classes, groups, seed)
    weight, bias = (sharpness * part for part in _solve(features, targets, classes, freedom))
    weight = weight / length
    return Layer(weight=weight.tolist(), bias=(bias - weight @ centre).tolist(), log_scale=bool(log_scale))


def _choose(
    features: np.ndarray, targets: np.ndarray, classes: int, groups: np.ndarray, seed: int
) -> tuple[float, float]:
    """The penalty with the least loss on inner folds, and the factor that calibrates its logits."""
    rows = np.random.default_rng(seed).permutation(len(targets))[:_ROWS_TO_CHOOSE_ON]
    features, targets = features[rows], targets[rows]
    folds = deal_folds(groups[rows], targets, _INNER_FOLDS, seed)
    if not folds.any():
        return 1.0, 1.0
    trials: list[tuple[float, float, float]] = []
    for freedom in _FREEDOMS:
        outputs = np.empty((len(targets), max(classes, 1)))
        for train, test in splits(folds):
            weight, bias = _solve(features[train], targets[train], classes, freedom)
            outputs[test] = features[test] @ weight.T + bias
        loss, factor = _calibrate(outputs, targets) if classes else (np.mean((outputs[:, 0] - targets) ** 2), 1.0)
        trials.append((loss, freedom, factor))
        if min(trials) not in trials[-2:]:  # Weaker penalties only get worse, and they are the slowest to solve.
            break
    return min(trials)[1:]


def _calibrate(logits: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The least log loss of any multiple of the logits, and that multiple. Platt's smoothing keeps it finite."""
    doubt = 1 / (len(targets) + 2)

    def loss(log_factor: float) -> float:
        logs = np.maximum(special.log_softmax(np.exp(log_factor) * logits, axis=1), _ABSENT)
        return -(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean()

    found = optimize.minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.01})
    return found.fun, float(np.exp(found.x))


def _solve(features: np.ndarray, targets: np.ndarray, classes: int, freedom: float) -> tuple[np.ndarray, np.ndarray]:
    if not classes:
        ridge = Ridge(alpha=1 / freedom, solver="lsqr").fit(features, targets)
        return ridge.coef_[None], np.array([ridge.intercept_])
    weight, bias = np.zeros((classes, features.shape[1])), np.full(classes, _ABSENT)
    present = np.unique(targets)
    bias[present] = 0
    if len(present) > 1:
        # scikit-learn 1.10 renamed it, and doesn't run on Python 3.11.
        penalty = {"alpha": 1 / freedom} if hasattr(LogisticRegression(), "alpha") else {"C": freedom}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            fitted = LogisticRegression(max_iter=200, **penalty).fit(features, targets)
        rows = present[-len(fitted.coef_) :]  # Two classes share one row.
        weight[rows], bias[rows] = fitted.coef_, fitted.intercept_
    return weight, bias
