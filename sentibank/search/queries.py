"""What to look for: an ANP, free text or an example image."""

import difflib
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


@dataclass(frozen=True)
class Query:
    description: str
    target: int | np.ndarray
    """A pair's position in the ontology, to rank by its probability, or a vector, to rank by cosine."""


def by_anp(lake: Lake, model: Model, text: str) -> Query:
    names, name = [anp.name for anp in model.head.anps], normalise_name(text)
    if name not in names:
        close = difflib.get_close_matches(name, names)
        hint = f"The nearest are {', '.join(close)}" if close else "The `anps` table lists them"
        raise UsageError(f"{text!r} is not one of the model's ANPs. {hint}; --text takes any words.")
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
    if any(anp.name == normalise_name(text) for anp in model.head.anps):
        return by_anp(lake, model, text)
    is_image = text.lower().endswith(IMAGE_SUFFIXES) or _IMAGE_ID.fullmatch(text)
    return (by_image if is_image else by_text)(lake, model, text)
