"""What to look for: an ANP, free text or an example image."""

import difflib
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sentibank.errors import UsageError
from sentibank.lake import lookup
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.ontology.anps import normalise_name
from sentibank.sources.listing import IMAGE_SUFFIXES

_IMAGE_ID = re.compile("[0-9a-fA-F]{64}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Query:
    description: str
    target: int | np.ndarray
    """A pair's position in the ontology, to rank by its probability, or a vector, to rank by cosine."""


def by_anp(lake: Lake, model: Model, text: str) -> Query:
    names, name = [anp.name for anp in model.head.anps], normalise_name(text)
    if name not in names:
        raise UsageError(f"{_no_such_anp(text, names)}; --text takes any words.")
    return Query(name.replace("_", " "), names.index(name))


def by_text(lake: Lake, model: Model, text: str) -> Query:
    from sentibank.models.text_tower import encode_texts

    if not registry.has_text_tower(model.backbone):
        raise UsageError(f"Search by text needs a text tower, and {model.name} has none; add --model default.")
    return Query(text, encode_texts([f"a photo of {text.strip()}."])[0])


def by_image(lake: Lake, model: Model, text: str) -> Query:
    """`text` is a path, or the `image_id` of a scored image."""
    if not _IMAGE_ID.fullmatch(text):
        from sentibank.api import Predictor

        return Query(f"like {Path(text).name}", Predictor(model, lake).embed(text)[0])
    for _, embedding in lookup.vectors(lake, model.id, "embedding", [text.lower()]):
        return Query(f"like {text[:12]}", embedding)
    raise UsageError(f"The lake has no scored image {text}. Give the path of the file instead.")


def by_anything(lake: Lake, model: Model, text: str) -> Query:
    """An ANP if the model has it, an image if it is named like one, and otherwise free text."""
    names = [anp.name for anp in model.head.anps]
    if normalise_name(text) in names:
        log.info(f"Ranking by the probability of the ANP {normalise_name(text)}; --text ranks by likeness to words.")
        return by_anp(lake, model, text)
    if text.lower().endswith(IMAGE_SUFFIXES) or _IMAGE_ID.fullmatch(text):
        return by_image(lake, model, text)
    if "_" in text:
        log.warning(f"{_no_such_anp(text, names)}. Ranking by likeness to its words.")
    return by_text(lake, model, text.replace("_", " "))


def _no_such_anp(text: str, names: list[str]) -> str:
    close = difflib.get_close_matches(normalise_name(text), names)
    hint = f"The nearest are {', '.join(close)}" if close else "The `anps` table lists them"
    return f"{text!r} is not one of the model's ANPs. {hint}"
