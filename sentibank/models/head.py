"""Everything after the backbone: from an embedding to ANP probabilities and the `scores` columns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import safetensors.numpy

from sentibank.lake.schemas import EMOTIONS
from sentibank.ontology.anps import Anp

POLARITIES = ("negative", "neutral", "positive")
ATTRIBUTES = ("indoor", "natural", "open", "face")
TOP_ANPS = 10
TOP_SCENES = 5

POSITIVE_SLOPE = 9.0
"""`p_positive` is the logistic of this times `sentiment`, so 0.5 falls at a sentiment of 0."""
NEUTRAL_BAND = 0.25
"""A `sentiment` nearer to 0 than this is neutral."""


@dataclass(frozen=True, eq=False)
class Head:
    """Linear layers on one embedding, each held in `tensors` as `<layer>.weight` and `<layer>.bias`.

    Only the `anp` layer is required. A head made from text has these too:

    - `affect`: the default ontology's pairs, which vote through `affect.sentiment` and `affect.emotion`. It is stored
      only once the ANP layer has been swapped; until then the two are the same.
    - `emotion`: a second opinion on the eight emotions, which adds to sentiment through `emotion.sentiment`.
    - `scene`: one row for each of `scenes`, whose `scene.attributes` say how indoor, natural and open it is.
    - `face`: phrases, of which `face.shown` marks those that show a face.
    """

    anps: tuple[Anp, ...]
    scenes: tuple[str, ...]
    tensors: Mapping[str, np.ndarray]
    own_sentiment: bool = True
    """Whether `sentiment` is the mean value of `anps`, or comes from the `affect` and `emotion` layers."""

    @classmethod
    def from_linear(cls, anps: Sequence[Anp], weight: np.ndarray, bias: np.ndarray) -> "Head":
        """A head of one ANP layer, for a backbone with no text tower. Its emotion and scene columns are null."""
        if weight.ndim != 2 or len(weight) != len(anps) or bias.shape != (len(anps),):
            raise ValueError(f"{len(anps)} pairs don't fit a weight of {weight.shape} and a bias of {bias.shape}")
        return cls(
            tuple(anps), (), {"anp.weight": np.array(weight, np.float32), "anp.bias": np.array(bias, np.float32)}
        )

    def with_anp_layer(self, anps: Sequence[Anp], weight: np.ndarray, bias: np.ndarray) -> "Head":
        """Swap the ANP layer and keep the rest. Sentiment follows the new layer only if it has a user's own values."""
        layer = Head.from_linear(anps, weight, bias)
        if "affect.sentiment" not in self.tensors:
            return layer
        built_in = set() if self.own_sentiment else {(anp.name, anp.sentiment) for anp in self.anps}
        own = any(not anp.derived and (anp.name, anp.sentiment) not in built_in for anp in anps)
        affect = {f"affect.{part}": self.tensors[f"anp.{part}"] for part in ("weight", "bias")}
        return Head(layer.anps, self.scenes, {**affect, **self.tensors, **layer.tensors}, own)

    def to_files(self) -> dict[str, bytes]:
        """The head as named files. Equal heads give equal bytes."""
        anps = [anp.model_dump() for anp in self.anps]
        described = {"anps": anps, "scenes": self.scenes, "own_sentiment": self.own_sentiment}
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in self.tensors.items()}
        return {
            "head.safetensors": safetensors.numpy.save(tensors),
            "head.json": json.dumps(described, sort_keys=True).encode(),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Head":
        described = json.loads(files["head.json"])
        anps = tuple(Anp(**fields) for fields in described["anps"])
        tensors = safetensors.numpy.load(files["head.safetensors"])
        return cls(anps, tuple(described["scenes"]), tensors, described["own_sentiment"])

    def predict(self, embeddings: np.ndarray) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Every ANP's probability, and the `scores` columns other than `image_id` and `scored_at`."""
        embeddings = np.asarray(embeddings, np.float32)
        probabilities = softmax(self._logits("anp", embeddings))
        top, top_probabilities = _largest(probabilities, TOP_ANPS)
        offsets = pa.array(np.arange(len(top) + 1) * top.shape[1], pa.int32())
        sentiment, emotions = self._feelings(embeddings, probabilities)
        sentiment = np.clip(sentiment, -1, 1)
        return probabilities, {
            "top_anps": pa.ListArray.from_arrays(offsets, self._names.take(top.ravel())),
            "top_probs": pa.ListArray.from_arrays(offsets, _floats(top_probabilities.ravel())),
            "sentiment": _floats(sentiment),
            "p_positive": _floats(_sigmoid(POSITIVE_SLOPE * sentiment)),
            "polarity": pa.array(POLARITIES).take(np.digitize(sentiment, (-NEUTRAL_BAND, NEUTRAL_BAND))),
            **emotions,
            **self._scenes(embeddings),
        }

    def _feelings(self, embeddings: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Sentiment, and the emotion columns."""
        tensors = self.tensors
        if "affect.sentiment" not in tensors:
            return probabilities @ self._values, _nulls("emotion", EMOTIONS, len(embeddings))
        votes = softmax(self._logits("affect", embeddings)) if "affect.weight" in tensors else probabilities
        opinion = softmax(self._logits("emotion", embeddings))
        if self.own_sentiment:
            sentiment = probabilities @ self._values
        else:
            sentiment = votes @ tensors["affect.sentiment"] + opinion @ tensors["emotion.sentiment"]
        shares = (votes @ tensors["affect.emotion"]) * opinion
        shares /= shares.sum(axis=1, keepdims=True)
        return sentiment, _columns("emotion", pa.array(EMOTIONS).take(shares.argmax(axis=1)), EMOTIONS, shares.T)

    def _scenes(self, embeddings: np.ndarray) -> dict[str, pa.Array]:
        if not self.scenes:
            return _nulls("scene", ATTRIBUTES, len(embeddings))
        probabilities, attributes = softmax(self._logits("scene", embeddings)), self.tensors["scene.attributes"]
        top, _ = _largest(probabilities, TOP_SCENES)
        indoor = attributes[top, 0].mean(axis=1)
        natural, open_ = np.minimum(probabilities @ attributes[:, 1:], 1).T
        face = np.minimum(softmax(self._logits("face", embeddings)) @ self.tensors["face.shown"], 1)
        return _columns("scene", pa.array(self.scenes).take(top[:, 0]), ATTRIBUTES, (indoor, natural, open_, face))

    def _logits(self, layer: str, embeddings: np.ndarray) -> np.ndarray:
        logits = embeddings @ self.tensors[f"{layer}.weight"].T
        logits += self.tensors[f"{layer}.bias"]
        return logits

    @cached_property
    def _names(self) -> pa.Array:
        return pa.array([anp.name for anp in self.anps], pa.string())

    @cached_property
    def _values(self) -> np.ndarray:
        return np.array([anp.sentiment for anp in self.anps], np.float32)


def softmax(logits: np.ndarray) -> np.ndarray:
    """By rows, in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of each row's largest entries, in descending order."""
    count = min(count, values.shape[1])
    positions = np.argpartition(values, -count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(values, positions, axis=1), axis=1, kind="stable")
    positions = np.take_along_axis(positions, order, axis=1)
    return positions, np.take_along_axis(values, positions, axis=1)


def _floats(values: np.ndarray) -> pa.Array:
    return pa.array(np.ascontiguousarray(values, np.float32))


def _columns(
    label: str, labels: pa.Array, names: Sequence[str], shares: Sequence[np.ndarray] | np.ndarray
) -> dict[str, pa.Array]:
    return {label: labels} | {f"p_{name}": _floats(share) for name, share in zip(names, shares, strict=True)}


def _nulls(label: str, names: Sequence[str], rows: int) -> dict[str, pa.Array]:
    return {label: pa.nulls(rows, pa.string())} | {f"p_{name}": pa.nulls(rows, pa.float32()) for name in names}
