import subprocess
import sys

import numpy as np
import pytest

from sentibank.models import text_vectors
from sentibank.models.text_head import default_head, default_prompts, text_head
from sentibank.models.text_tower import encode_texts
from sentibank.ontology.anps import make_anp
from sentibank.ontology.files import default_ontology


@pytest.fixture
def encoded(monkeypatch, tmp_path):
    """The prompts that reach a stand-in for the text tower."""
    seen = []

    def encode(prompts):
        seen.extend(prompts)
        return np.random.default_rng(len(seen)).normal(size=(len(prompts), 768)) / 28

    monkeypatch.setattr("sentibank.models.text_tower.encode_texts", encode)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return seen


def scores(head, phrase):
    """The scores of a shipped phrase, whose vector stands in for a photo's."""
    columns = head.predict(text_vectors.text_vectors([f"a photo of {phrase}."]))[1]
    return {name: column[0].as_py() for name, column in columns.items()}


def test_the_shipped_vectors_match_the_ontology_and_the_prompts():
    prompts = {prompt for layer in default_prompts().values() for prompt in layer}
    assert prompts == set(text_vectors.shipped_vectors()), "run: python -m sentibank.models.text_head"


def test_the_shipped_vectors_are_those_of_the_text_tower():
    prompts = [layer[-1] for layer in default_prompts().values()]
    np.testing.assert_allclose(encode_texts(prompts), text_vectors.text_vectors(prompts), atol=1e-3)


def test_the_default_head_loads_without_torch():
    code = "import sys, sentibank.models.text_head as m; m.default_head(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("phrase", "column", "expected"),
    [
        ("happy family", "polarity", "positive"),
        ("cardboard box", "polarity", "neutral"),
        ("grieving family", "polarity", "negative"),
        ("moldy bread", "emotion", "disgust"),
        ("living room", "scene", "living_room"),
    ],
)
def test_labels_follow_the_subject(phrase, column, expected):
    assert scores(default_head(), phrase)[column] == expected


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("p_indoor", "bedroom", "beach"),
        ("p_natural", "forest", "highway"),
        ("p_open", "highway", "forest"),
        ("p_face", "a selfie", "a machine"),
    ],
)
def test_attributes_follow_the_subject(column, yes, no):
    assert scores(default_head(), yes)[column] > 0.5 > scores(default_head(), no)[column]


def test_only_new_pairs_are_encoded_and_only_once(encoded):
    anps = [make_anp("happy_dog"), make_anp("purple_zeppelin")]
    assert text_head(anps).to_files() == text_head(anps).to_files()
    text_head([*anps, make_anp("green_zeppelin")])
    assert encoded == ["a photo of purple zeppelin.", "a photo of green zeppelin."]


def test_a_damaged_cache_is_rebuilt(encoded, tmp_path):
    text_head([make_anp("purple_zeppelin")])
    next(tmp_path.rglob("*.safetensors")).write_bytes(b"damaged")
    text_head([make_anp("purple_zeppelin")])
    text_head([make_anp("purple_zeppelin")])
    assert len(encoded) == 2


def test_a_cache_that_cannot_be_written_is_passed_over(encoded, tmp_path):
    (tmp_path / "sentibank").write_text("a file in the way")
    assert text_head([make_anp("purple_zeppelin")]).tensors["anp.weight"].shape == (1, 768)


def test_a_users_values_win_over_the_built_in_ones():
    head = text_head([make_anp("happy_dog", -1), make_anp("sad_cat", 1)])
    assert scores(head, "happy dog")["sentiment"] < -0.9


def test_a_small_list_without_values_keeps_the_built_in_sentiment():
    head = text_head([make_anp("happy_dog")])
    assert scores(head, "moldy bread")["sentiment"] == scores(default_head(), "moldy bread")["sentiment"]


def test_the_default_ontology_gives_the_default_head():
    assert text_head(list(default_ontology())) is default_head()
