import pytest

from sentibank.errors import UsageError
from sentibank.ontology.anps import make_anp, normalise_name


@pytest.mark.parametrize(
    "text", ["Happy Dog", "happy_dog", " HAPPY   dog ", "happy-dog", "happy\xa0dog", "happy_dog\u200b"]
)
def test_every_spelling_gives_one_name(text):
    assert normalise_name(text) == "happy_dog"


def test_the_first_word_is_the_adjective_and_the_rest_is_the_noun():
    anp = make_anp("Well-fed guinea pig", 0.5)
    assert (anp.adjective, anp.noun, anp.phrase) == ("well-fed", "guinea_pig", "well-fed guinea pig")


@pytest.mark.parametrize("text", ["dog", "", "1 2", "happy dog, sad cat", "a whole sentence about a very happy dog"])
def test_what_is_not_a_pair_is_refused(text):
    with pytest.raises(UsageError, match="not an adjective-noun pair"):
        make_anp(text)


def test_only_a_missing_value_is_derived():
    assert make_anp("happy_dog").derived
    assert make_anp("happy_dog").sentiment > 0.5
    assert (make_anp("happy_dog", 0.0).sentiment, make_anp("happy_dog", 0.0).derived) == (0.0, False)


def test_the_adjective_decides_when_the_words_disagree():
    assert make_anp("broken_heart").sentiment < -0.5


def test_unknown_words_are_neutral():
    assert make_anp("hölzerner_tisch").sentiment == 0
