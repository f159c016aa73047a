"""A head that needs no training: SigLIP 2's text tower turns names into classifiers."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from sentibank.models.head import EMOTIONS, Head
from sentibank.models.text_tower import encode_texts
from sentibank.ontology.anps import Anp
from sentibank.ontology.files import default_ontology

SHIPPED = Path(__file__).with_name("default") / "vectors.safetensors"
SCENES = ("room", "shop", "kitchen", "street", "forest", "beach")


@cache
def default_head() -> Head:
    """The head of the default ontology, from the shipped vectors."""
    tensors = {name: 100 * rows.astype(np.float32) for name, rows in safetensors.numpy.load_file(SHIPPED).items()}
    tensors |= {name.replace("weight", "bias"): np.zeros(len(rows), np.float32) for name, rows in tensors.items()}
    return Head(default_ontology(), SCENES, tensors | {"scene.indoor": np.array([1, 1, 1, 0, 0, 0], np.float32)})


def text_head(anps: Sequence[Anp]) -> Head:
    """The head of any ontology."""
    return default_head().with_anp_layer(anps, 100 * _encode([anp.phrase for anp in anps]), np.zeros(len(anps)))


def _encode(phrases: Sequence[str]) -> np.ndarray:
    return encode_texts([f"a photo of {phrase}." for phrase in phrases])


def rebuild() -> None:
    """Write the shipped vectors."""
    sides = _encode(["nature", "open space", "a face", "man-made things", "enclosed space", "an object"])
    tensors = {
        "anp.weight": _encode([anp.phrase for anp in default_ontology()]),
        "emotion.weight": _encode(EMOTIONS),
        "scene.weight": _encode(SCENES),
        "attribute.weight": sides[:3] - sides[3:],
    }
    SHIPPED.parent.mkdir(exist_ok=True)
    safetensors.numpy.save_file({name: rows.astype(np.float16) for name, rows in tensors.items()}, SHIPPED)


if __name__ == "__main__":
    rebuild()
