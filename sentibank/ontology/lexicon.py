"""Sentiment for a pair that was given none, from the word ratings of VADER (Hutto and Gilbert 2014)."""

import math
from functools import cache


def derive_sentiment(adjective: str, noun: str) -> float:
    """From -1 to 1, and 0 for words that the English lexicon lacks.

    The two ratings add up, unless they disagree: then the adjective decides, so `broken_heart` is negative.
    """
    ratings = _ratings()
    of_adjective = ratings.get(adjective, 0.0)
    of_noun = sum(ratings.get(word, 0.0) for word in noun.split("_"))
    total = of_adjective if of_adjective * of_noun < 0 else of_adjective + of_noun
    return round(math.tanh(total / 2), 3)


@cache
def _ratings() -> dict[str, float]:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer().lexicon
