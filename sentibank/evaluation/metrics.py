"""Top-k accuracy, average precision and their 95% intervals. A tie always counts against the model."""

import math
from typing import TypedDict

import numpy as np

TOP_K = (1, 5, 10)
RETRIEVED = 20
_Z = 1.959963984540054


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def label_ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The place of each row's label, from 1. A class that the model lacks scores -inf, and has no place."""
    own = scores[np.arange(len(labels)), labels]
    return np.where(own > -np.inf, (scores >= own[:, None]).sum(axis=1), np.inf)


def average_precision(scores: np.ndarray, relevant: np.ndarray, k: int = RETRIEVED) -> float:
    """Precision at each relevant image among the first `k`, averaged over as many as could be there."""
    near = scores >= np.partition(scores, -min(k, len(scores)))[-min(k, len(scores))]
    near &= scores > -np.inf
    hits = relevant[near][np.lexsort((relevant[near], -scores[near]))][:k]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(precision[hits].sum() / min(k, relevant.sum()))


def proportion(share: float, count: int) -> Estimate:
    """With Wilson's interval for `count` independent trials."""
    centre, shrink = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / (2 * count)) ** 2)
    return Estimate(
        value=float(share), low=max((centre - reach) / shrink, 0.0), high=min((centre + reach) / shrink, 1.0)
    )


def mean(shares: np.ndarray) -> Estimate:
    """With Student's interval, which is honestly wide for a few values and says nothing for one."""
    from scipy.special import stdtrit

    centre, count = float(shares.mean()), len(shares)
    reach = float(stdtrit(count - 1, 0.975) * shares.std(ddof=1)) / math.sqrt(count) if count > 1 else 1.0
    return Estimate(value=centre, low=max(centre - reach, 0.0), high=min(centre + reach, 1.0))
