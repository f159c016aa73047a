import numpy as np
import pytest

from sentibank.training import order
from sentibank.training.examples import Examples
from sentibank.training.order import Feed

GROUPS, ROWS, BATCH = 96, 64, 128


@pytest.fixture
def labels(monkeypatch):
    """The examples that a feed would read, from a lake of three windows. Each example's label is its own number."""
    numbers = np.arange(GROUPS * ROWS)
    examples = Examples((), [], 3 * order.WINDOW_BYTES / len(numbers), numbers // ROWS, numbers % ROWS, numbers)
    monkeypatch.setattr(Examples, "read", lambda self, lake: self.label)

    def read(first, total, rank=0, workers=1):
        feed = Feed(examples, BATCH, 7, rank, workers)
        windows = [feed.read(None, window) for window in feed.windows(first, total)]
        return np.concatenate(windows).reshape(total - first, -1)

    return read


def test_each_epoch_takes_every_example_once_in_a_new_order(labels):
    first, second = labels(0, 96).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(GROUPS * ROWS))
    assert set(first[:BATCH] // ROWS) != set(second[:BATCH] // ROWS)
    assert len(set(first[:BATCH] // ROWS)) == GROUPS / 3


def test_batches_are_the_same_after_a_restart_and_for_any_number_of_workers(labels):
    whole = labels(0, 60)
    np.testing.assert_array_equal(labels(21, 60), whole[21:])
    np.testing.assert_array_equal(np.hstack([labels(0, 60, rank, 3) for rank in range(3)]), whole)


def test_a_worker_reads_little_more_than_its_part_of_a_window(labels):
    assert len(np.unique(labels(0, 16, rank=1, workers=4) // ROWS)) <= GROUPS / 3 / 4 + 2
