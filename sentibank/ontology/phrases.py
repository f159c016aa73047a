"""Adjective-noun pairs in one title, description or tag."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sentibank.ontology import words
from sentibank.ontology.lexicon import derive_sentiment

_MARKUP = re.compile(r"<[^<>]*>|https?://\S+|@\w+")
_SENTENCE_END = re.compile(r"[.!?\n|:]+")
_TOKEN = re.compile(r"#?[^\W\d_]+(?:-[^\W\d_]+)*|[^\s_]")
_BEFORE_ATTRIBUTES = ("DT", "CD", "JJ", "PRP$")


class Mention(NamedTuple):
    adjective: str
    noun: str
    as_name: bool | None = None
    """Whether running text wrote it with capitals, like `Golden Gate`. A tag or a headline can't tell."""


def in_text(text: str) -> Iterator[Mention]:
    for sentence in _SENTENCE_END.split(_MARKUP.sub(" . ", html.unescape(text))):
        tokens = _TOKEN.findall(sentence)
        yield from _in_sentence(tokens)
        for token in tokens:
            if token.startswith("#"):
                yield from in_tag(token)


def in_tag(tag: str) -> Iterator[Mention]:
    """`happydog`, `happy dog`, `happy_dog` and `#happy-dog` all give the same pair."""
    parts = re.findall(r"[^\W_]+", tag.lower())
    if len(parts) != 1:
        yield from (mention._replace(as_name=None) for mention in _in_sentence(parts, is_tag=True))
    elif pair := words.split_run_together(parts[0]):
        yield Mention(*pair)


def _in_sentence(tokens: Sequence[str], is_tag: bool = False) -> Iterator[Mention]:
    lower = [token.lower() for token in tokens]
    is_prose = any(token.islower() and len(token) > 3 for token in tokens)
    for index in range(1, len(lower)):
        if not words.is_noun(lower[index]) or not (adjectives := _adjectives_before(lower, index, is_tag)):
            continue
        head = _last_of_compound(lower, index)
        if tokens[index].istitle() and is_prose:
            yield Mention(adjectives[0], lower[index], as_name=True)
        elif (adjectives[0], lower[index]) not in words.well_known_names():
            yield from (Mention(adjective, lower[head], False if is_prose else None) for adjective in adjectives)


def _adjectives_before(sentence: Sequence[str], noun: int, is_tag: bool) -> list[str]:
    """Nearest first. `a small, black and white dog` has three."""
    found: list[str] = []
    for index in range(noun - 1, -1, -1):
        if words.is_adjective(sentence[index]) or _is_attribute(sentence, index, is_tag):
            found.append(sentence[index])
        elif not (found and sentence[index] in ("and", ",")):
            break
    return found


def _is_attribute(sentence: Sequence[str], index: int, is_tag: bool) -> bool:
    """`a smiling baby` has an adjective, and `a man wearing gloves` has none."""
    word = sentence[index]
    if not words.is_participle(word):
        return False
    if index:
        return words.tag(sentence[index - 1]) in _BEFORE_ATTRIBUTES
    return is_tag or not word.endswith("ing") or derive_sentiment(word, "") != 0


def _last_of_compound(sentence: Sequence[str], index: int) -> int:
    """`red tennis ball` is about a ball, and `brown dog jumps` is about a dog."""
    for following in sentence[index + 1 :]:
        is_verb = words.may_be_verb(following) and following.endswith(("s", "ing"))
        if words.tag(sentence[index]) == "NNS" or words.tag(following) not in ("NN", "NNS") or is_verb:
            break
        index += 1
    return index
