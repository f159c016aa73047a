"""An adjective-noun pair (ANP), and the one spelling of its name."""

import re
import unicodedata

from pydantic import Field, field_validator

from sentibank.errors import UsageError
from sentibank.ontology.lexicon import derive_sentiment
from sentibank.settings import Settings

PLUTCHIK = (
    *("ecstasy", "joy", "serenity"),
    *("admiration", "trust", "acceptance"),
    *("terror", "fear", "apprehension"),
    *("amazement", "surprise", "distraction"),
    *("grief", "sadness", "pensiveness"),
    *("loathing", "disgust", "boredom"),
    *("rage", "anger", "annoyance"),
    *("vigilance", "anticipation", "interest"),
)
"""Plutchik's wheel: eight families, each from its strongest emotion to its mildest."""

MAX_WORDS = 6


class Anp(Settings):
    """A pair. `name` is `<adjective>_<noun>`; a noun of several words keeps its underscores."""

    name: str
    adjective: str
    noun: str
    sentiment: float = Field(ge=-1, le=1)
    derived: bool = False
    """Whether `sentiment` came from the lexicon, for want of a given value."""
    emotion: str | None = None

    @field_validator("emotion")
    @classmethod
    def _on_the_wheel(cls, emotion: str | None) -> str | None:
        if emotion is not None and emotion not in PLUTCHIK:
            raise ValueError(f"{emotion!r} is not one of Plutchik's 24 emotions")
        return emotion

    @property
    def phrase(self) -> str:
        """The pair as it is written in a sentence."""
        return self.name.replace("_", " ")


def normalise_name(text: str) -> str:
    """`Happy Dog`, `happy-dog` and `happy_dog` all give `happy_dog`. `well-fed cat` keeps its hyphen."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    words = re.findall(r"[^\s_]+", text)
    return "_".join(words if len(words) > 1 else re.findall(r"[^\s_-]+", text))


def is_pair(text: str) -> bool:
    """Whether the text is a few words in any script, as opposed to one word, a number or a sentence."""
    name = normalise_name(text)
    return (
        1 <= name.count("_") < MAX_WORDS
        and any(letter.isalpha() for letter in name)
        and all(letter in "_-'&/" or unicodedata.category(letter)[0] in "LMN" for letter in name)
    )


def make_anp(name: str, sentiment: float | None = None, emotion: str | None = None) -> Anp:
    """A pair from any spelling of its name. A missing sentiment is derived from its words, and marked so."""
    if not is_pair(name):
        raise UsageError(f"{name[:60]!r} is not an adjective-noun pair; write it like happy_dog or 'happy dog'")
    name = normalise_name(name)
    adjective, noun = name.split("_", 1)
    return Anp(
        name=name,
        adjective=adjective,
        noun=noun,
        sentiment=derive_sentiment(adjective, noun) if sentiment is None else sentiment,
        derived=sentiment is None,
        emotion=emotion,
    )
