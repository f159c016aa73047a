import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp
from sklearn.metrics import average_precision_score, top_k_accuracy_score

from sentibank.evaluation import metrics


@pytest.mark.parametrize("seed", range(5))
def test_metrics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    scores, labels = random.random((60, 30)), random.integers(0, 30, 60)
    for k in metrics.TOP_K:
        expected = top_k_accuracy_score(labels, scores, k=k, labels=range(30))
        assert (metrics.label_ranks(scores, labels) <= k).mean() == pytest.approx(expected)
    expected = average_precision_score(labels < 10, scores[:, 0])
    assert metrics.average_precision(scores[:, 0], labels < 10, k=60) == pytest.approx(expected)


def test_average_precision_stops_at_twenty():
    relevant = np.isin(np.arange(60), [0, 2, 25])
    assert metrics.average_precision(-np.arange(60.0), relevant) == pytest.approx((1 + 2 / 3) / 3)
    assert metrics.average_precision(-np.arange(60.0), np.arange(60) < 40) == 1


def test_ties_and_missing_classes_earn_nothing():
    assert metrics.label_ranks(np.array([[1, 1, -np.inf]] * 2), np.array([0, 2])).tolist() == [2, np.inf]
    assert metrics.average_precision(np.zeros(60), np.arange(60) < 20) == 0
    assert metrics.average_precision(np.full(3, -np.inf), np.ones(3, bool)) == 0


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_the_interval_is_wilsons(hits):
    estimate = metrics.proportion(hits / 20, 20)
    assert (estimate["low"], estimate["high"]) == pytest.approx(binomtest(hits, 20).proportion_ci(method="wilson"))


def test_the_interval_of_a_mean_is_students():
    values = np.array([0.4, 0.5, 0.55, 0.6])
    estimate = metrics.mean(values)
    assert (estimate["low"], estimate["high"]) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert metrics.mean(values[:1]) == {"value": 0.4, "low": 0, "high": 1}
