"""A head that a user fitted: one linear layer on one model's features. A lake keeps it as `heads/<name>.json`."""

import hashlib
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sentibank.errors import UsageError
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models.head import softmax
from sentibank.models.model import Model
from sentibank.settings import Settings

Features = Literal["embedding", "anp"]

FOLDER = "heads"
_OPINION_WEIGHT = 0.3


def feature_matrix(model: Model, features: Features, embeddings: np.ndarray) -> np.ndarray:
    """What a head reads. Square roots let the many small probabilities count beside the few large ones.

    Beside the embedding stand the model's own sentiment and emotions, which a few hundred labels could not teach.
    """
    anp, scores = model.head.predict(embeddings)
    if features == "anp":
        return np.sqrt(anp)
    emotions = (np.sqrt(scores[f"p_{name}"].fill_null(0).to_numpy()) for name in schemas.EMOTIONS)
    opinions = np.stack([scores["sentiment"].to_numpy(), *emotions], axis=1)
    return np.hstack([embeddings, _OPINION_WEIGHT * np.linalg.norm(embeddings, axis=1, keepdims=True) * opinions])


class Layer(Settings):
    weight: list[list[float]]
    """One row for each class, or a single row for a number."""
    bias: list[float]
    log_scale: bool = False
    """Whether the number was fitted as log(1 + x)."""

    def apply(self, features: np.ndarray) -> np.ndarray:
        """A column of probabilities for each class, or one column of numbers."""
        outputs = features @ self._matrix.T + np.array(self.bias)
        if len(self.bias) == 1:
            return np.maximum(np.expm1(outputs), 0) if self.log_scale else outputs
        return softmax(outputs)

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array(self.weight, np.float32)


class FittedHead(Settings):
    name: str
    model_id: str
    """The model whose features it was fitted on, whichever is current now."""
    features: Features
    classes: tuple[str, ...]
    """None for a number. Of two, the second is the positive one."""
    layer: Layer
    card: dict[str, Any]
    """What it was fitted on and how well it did, for people."""

    @cached_property
    def fit_id(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"card"}).encode()).hexdigest()[:12]

    def predict(self, model: Model, embeddings: np.ndarray) -> np.ndarray:
        """`Layer.apply` for embeddings by the backbone of `model`, which is the one that `model_id` names."""
        return self.layer.apply(feature_matrix(model, self.features, embeddings))


def names(lake: Lake) -> list[str]:
    keys = (entry.key for entry in lake.store.walk(FOLDER) if entry.key.endswith(".json"))
    return [key.removeprefix(f"{FOLDER}/").removesuffix(".json") for key in keys]


def stored(lake: Lake) -> list[FittedHead]:
    return [FittedHead.model_validate_json(lake.store.read(_key(name))) for name in names(lake)]


def load(lake: Lake, name: str) -> FittedHead:
    _check_known(lake, name)
    return FittedHead.model_validate_json(lake.store.read(_key(name)))


def save(lake: LakeWriter, head: FittedHead) -> None:
    """A namesake's predictions go first. Whenever a kill comes, the rows that are left belong to the saved head."""
    _delete_predictions(lake, head.name)
    lake.put(_key(head.name), head.model_dump_json().encode())


def remove(lake: LakeWriter, name: str) -> None:
    _check_known(lake, name)
    _delete_predictions(lake, name)
    lake.delete(_key(name))


def _check_known(lake: Lake, name: str) -> None:
    if name not in (known := names(lake)):
        raise UsageError(f"The lake has no head {name!r} (it has: {', '.join(known) or 'none yet'}).")


def _delete_predictions(lake: LakeWriter, name: str) -> None:
    for key in lake.keys(schemas.of_head(name)):
        lake.delete(key)


def _key(name: str) -> str:
    return f"{FOLDER}/{name}.json"
