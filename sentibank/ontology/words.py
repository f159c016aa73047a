"""What an English word can be: Brill's part-of-speech lexicon from TextBlob, and LemmInflect's inflections."""

from functools import cache, lru_cache

from lemminflect import getAllLemmas
from textblob.en import lexicon

_QUANTIFIERS = """
    able additional few fifth first fourth former further last latter least less many more most much next numerous only
    other own previous same second several single such third various whole
"""
_NOT_ADJECTIVES = frozenset(_QUANTIFIERS.split())
_NOT_NOUNS = frozenset({"anything", "everything", "nothing", "one", "someone", "something"})
_SHORTEST_PART = 3

remembered = lru_cache(maxsize=1 << 18)


def tag(word: str) -> str:
    """The commonest Penn Treebank tag of a lower-case word. Names and unknown words have none."""
    return lexicon.get(word) or ""


def is_adjective(word: str) -> bool:
    return tag(word) == "JJ" and word not in _NOT_ADJECTIVES and len(word) > 1


def is_participle(word: str) -> bool:
    """`smiling` and `abandoned`, which are adjectives only in some places."""
    return tag(word) in ("VBG", "VBN") or (tag(word) == "VBD" and word.endswith("ed"))


@remembered
def is_noun(word: str) -> bool:
    """After an adjective, a word that is more often a verb counts too, as in `good catch`."""
    if word in _NOT_NOUNS or len(word) < _SHORTEST_PART:
        return False
    return tag(word) in ("NN", "NNS") or (tag(word) in ("", "VB", "VBP") and "NOUN" in getAllLemmas(word))


@remembered
def may_be_verb(word: str) -> bool:
    return "VERB" in getAllLemmas(word)


@remembered
def singular(noun: str) -> str:
    """Of several readings, the one that isn't mostly a verb: `leaves` gives `leaf`."""
    readings = getAllLemmas(noun).get("NOUN")
    if not readings:
        return noun[:-1] if noun.endswith("s") and tag(noun[:-1]) == "NN" else noun
    return noun if noun in readings else min(readings, key=lambda reading: tag(reading) != "NN")


@remembered
def split_run_together(word: str) -> tuple[str, str] | None:
    """`happydog` as its two words. A word in its own right, such as `greenhouse`, stays whole."""
    if tag(word) or tag(word.title()) or getAllLemmas(word):
        return None
    for cut in range(len(word) - _SHORTEST_PART, _SHORTEST_PART - 1, -1):
        if (is_adjective(word[:cut]) or is_participle(word[:cut])) and is_noun(word[cut:]):
            return word[:cut], word[cut:]
    return None


@cache
def well_known_names() -> frozenset[tuple[str, str]]:
    """The first two words of the people, places and organisations in TextBlob's gazetteer."""
    return frozenset((name[0], name[1]) for names in lexicon.entities.values() for name in names if len(name) > 1)
