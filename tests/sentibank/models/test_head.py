import numpy as np
import pyarrow as pa
import pytest

from sentibank.lake.schemas import EMOTIONS
from sentibank.models.head import ATTRIBUTES, Head
from sentibank.models.text_head import default_head
from sentibank.ontology.anps import make_anp

ANPS = (make_anp("happy_dog", 0.65), make_anp("plain_mug", 0.0), make_anp("sad_cat", -0.7))
NULLABLE = ["emotion", "scene", *(f"p_{name}" for name in EMOTIONS + ATTRIBUTES)]
TYPES = {
    **dict.fromkeys(["sentiment", "p_positive", *NULLABLE], pa.float32()),
    **dict.fromkeys(["polarity", "emotion", "scene"], pa.string()),
    "top_anps": pa.list_(pa.string()),
    "top_probs": pa.list_(pa.float32()),
}


def linear():
    return Head.from_linear(ANPS, 20 * np.eye(3, 768), np.zeros(3))


def embeddings(rows):
    values = np.random.default_rng(0).normal(size=(rows, 768))
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def swapped(anps=ANPS, head=None):
    return (head or default_head()).with_anp_layer(anps, 20 * np.eye(3, 768), np.zeros(3))


@pytest.mark.parametrize("make", [linear, default_head, swapped])
@pytest.mark.parametrize("rows", [0, 1, 7])
def test_every_head_gives_the_columns_of_the_contract(make, rows):
    head = make()
    probabilities, columns = head.predict(embeddings(rows))
    assert (probabilities.shape, probabilities.dtype) == ((rows, len(head.anps)), np.float32)
    assert {name: column.type for name, column in columns.items()} == TYPES
    assert pa.table(columns).num_rows == rows


def test_sentiment_is_the_mean_value_of_the_pairs():
    _, columns = linear().predict(np.eye(3, 768))
    assert columns["sentiment"].to_pylist() == pytest.approx([0.65, 0, -0.7], abs=1e-5)
    assert columns["p_positive"].to_pylist() == pytest.approx([1, 0.5, 0], abs=0.01)
    assert columns["polarity"].to_pylist() == ["positive", "neutral", "negative"]
    assert all(columns[name].null_count == 3 for name in NULLABLE)


def test_the_top_pairs_are_the_ten_likeliest_in_order():
    head = default_head()
    probabilities, columns = head.predict(embeddings(2))
    best = np.argsort(-probabilities[1])[:10]
    assert columns["top_anps"][1].as_py() == [head.anps[index].name for index in best]
    assert columns["top_probs"][1].as_py() == probabilities[1, best].tolist()
    assert sum(columns[f"p_{emotion}"][1].as_py() for emotion in EMOTIONS) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("given", [False, True])
def test_a_new_anp_layer_without_a_users_values_changes_only_the_pairs(given):
    anps = default_head().anps[:3] if given else [make_anp(anp.name) for anp in ANPS]
    before, after = (head.predict(embeddings(5))[1] for head in (default_head(), swapped(anps, swapped(anps))))
    assert {name for name in before if before[name] != after[name]} == {"top_anps", "top_probs"}


def test_a_users_values_drive_sentiment_and_leave_the_rest():
    inputs = embeddings(5)
    columns = swapped(head=swapped()).predict(inputs)[1]
    assert columns["sentiment"] == linear().predict(inputs)[1]["sentiment"]
    assert all(columns[name] == default_head().predict(inputs)[1][name] for name in NULLABLE)


@pytest.mark.parametrize("make", [linear, default_head, swapped])
def test_files_give_back_the_same_head_and_the_same_bytes(make):
    files = make().to_files()
    head = Head.from_files(files)
    assert head.to_files() == files
    assert head.predict(embeddings(4))[1] == make().predict(embeddings(4))[1]


def test_a_layer_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="3 pairs"):
        Head.from_linear(ANPS, np.zeros((2, 8)), np.zeros(2))
