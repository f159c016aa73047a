"""A head that needs no training: SigLIP 2's text tower turns names into classifiers.

Run this module to rebuild the shipped vectors after an edit of the default ontology, the prompts or the scenes.
"""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from sentibank.lake.schemas import EMOTIONS
from sentibank.models.head import Head
from sentibank.models.text_vectors import SHIPPED, ship, text_vectors
from sentibank.ontology.anps import Anp
from sentibank.ontology.files import default_ontology

SCALE = 70.0
"""From cosine to logit. It is softer than the model's own scale, so that several pairs share each vote."""
EMOTION_SHARE = 0.25
"""The part of `sentiment` that comes from the emotion prompts; the pairs give the rest."""
SENTIMENT_OFFSET = 0.03
"""Puts 0 where an image is as likely to be negative as not."""
FACE_BIAS = 1.2
"""Added to the logit of each phrase that shows a face."""

_POSITIVE_EMOTIONS = ("amusement", "awe", "contentment", "excitement")
_FROM_PLUTCHIK = {
    "amusement": ("joy", "surprise"),
    "anger": ("rage", "anger", "annoyance"),
    "awe": ("amazement", "admiration"),
    "contentment": ("serenity", "trust", "acceptance"),
    "disgust": ("loathing", "disgust"),
    "excitement": ("ecstasy", "anticipation"),
    "fear": ("terror", "fear", "apprehension"),
    "sadness": ("grief", "sadness", "pensiveness"),
}
_OPENNESS = {"open": 1.0, "partly": 0.5, "closed": 0.0}


@cache
def default_head() -> Head:
    """The head of the default ontology. It is assembled from the shipped vectors, with no torch and no download."""
    anps, scenes, face = default_ontology(), _scenes(), _data("prompts")["face"]
    vectors = {layer: text_vectors(prompts) for layer, prompts in default_prompts().items()}
    emotions = vectors["emotion"].reshape(len(EMOTIONS), -1, vectors["emotion"].shape[1]).mean(axis=1)
    vectors["emotion"] = emotions / np.linalg.norm(emotions, axis=1, keepdims=True)
    members = np.array([[anp.emotion in _FROM_PLUTCHIK[emotion] for emotion in EMOTIONS] for anp in anps])
    shows_face = np.array([1] * len(face["yes"]) + [0] * len(face["no"]))
    tensors: dict[str, Any] = {
        **{f"{layer}.weight": SCALE * rows for layer, rows in vectors.items()},
        **{f"{layer}.bias": np.zeros(len(rows)) for layer, rows in vectors.items()},
        "affect.sentiment": [(1 - EMOTION_SHARE) * anp.sentiment + SENTIMENT_OFFSET for anp in anps],
        "affect.emotion": members / members.sum(axis=0),  # An emotion gains nothing from having more pairs.
        "emotion.sentiment": np.where(np.isin(EMOTIONS, _POSITIVE_EMOTIONS), EMOTION_SHARE, -EMOTION_SHARE),
        "scene.attributes": list(scenes.values()),
        "face.bias": FACE_BIAS * shows_face,
        "face.shown": shows_face,
    }
    tensors = {name: np.asarray(values, np.float32) for name, values in tensors.items()}
    return Head(anps, tuple(name.replace(" ", "_") for name in scenes), tensors, own_sentiment=False)


def text_head(anps: Sequence[Anp]) -> Head:
    """The head of any ontology. If that gives sentiment values, they alone drive `sentiment`."""
    if tuple(anps) == default_ontology():
        return default_head()
    weight = SCALE * text_vectors(_in_template(anp.phrase for anp in anps))
    head = default_head().with_anp_layer(anps, weight, np.zeros(len(anps)))
    return replace(head, own_sentiment=not all(anp.derived for anp in anps))


def default_prompts() -> dict[str, list[str]]:
    """Every prompt of the default head, by layer."""
    emotion, face = _data("prompts")["emotion"], _data("prompts")["face"]
    words = [word for name in EMOTIONS for word in emotion["words"][name]]
    return {
        "anp": _in_template(anp.phrase for anp in default_ontology()),
        "emotion": [template.format(word) for word in words for template in emotion["templates"]],
        "scene": _in_template(_scenes()),
        "face": _in_template(face["yes"] + face["no"]),
    }


def _in_template(phrases: Iterable[str]) -> list[str]:
    return [_data("prompts")["template"].format(phrase) for phrase in phrases]


def _scenes() -> dict[str, tuple[float, float, float]]:
    """How indoor, natural and open each category is."""
    return {
        name: (place == "indoor", origin == "natural", _OPENNESS[openness])
        for place, origins in _data("scenes").items()
        for origin, groups in origins.items()
        for openness, names in groups.items()
        for name in names
    }


@cache
def _data(name: str) -> dict[str, Any]:
    return tomllib.loads(SHIPPED.with_name(f"{name}.toml").read_text(encoding="utf-8"))


if __name__ == "__main__":
    ship([prompt for prompts in default_prompts().values() for prompt in prompts])
