"""A CaffeNet trained in Caffe as one of our models: the released DeepSentiBank, or ImageNet's to start from."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import safetensors.numpy
import torch

from sentibank import storage
from sentibank.errors import UsageError
from sentibank.models import caffe, registry
from sentibank.models.backbones.caffenet import IMAGENET_MEAN, SIZE, CaffeNet
from sentibank.models.head import Head
from sentibank.models.model import BackboneSpec, Model
from sentibank.ontology.anps import Anp, make_anp
from sentibank.ontology.files import read_ontology

log = logging.getLogger(__name__)


def read_model(
    name: str,
    weights: str,
    mean: str | None = None,
    classes: str | None = None,
    ontology: str | None = None,
    lrn: str = "caffe",
) -> tuple[Model, bytes]:
    """The model and its backbone's weights. `classes` names the outputs in order; `ontology` gives their sentiment."""
    with _reading(weights, "the .caffemodel of a CaffeNet") as data:
        layers = caffe.read_layers(data)
        state, weight, bias = _state(layers)
        card = {"imported": {"sha256": hashlib.sha256(data).hexdigest(), "mean_file": mean is not None}}
    state["mean"] = _mean(mean)
    for key, channels in (("conv1.weight", 1), ("mean", 0)):  # Caffe's images are BGR.
        state[key] = np.ascontiguousarray(np.flip(state[key], channels))
    own_weights = safetensors.numpy.save(state)
    spec = BackboneSpec(kind="caffenet", options={"lrn": lrn, "width": weight.shape[1]})
    head = Head.from_linear(_classes(classes, ontology, len(bias)), weight, bias)
    return Model(name, registry.with_own_weights(spec, own_weights), head, card), own_weights


@contextmanager
def _reading(location: str, wanted: str) -> Iterator[bytes]:
    try:
        yield storage.read_bytes(location)
    except (UsageError, OSError) as error:
        raise UsageError(f"Can't read {location}: {getattr(error, 'strerror', error)}. Give {wanted}.") from None


def _state(layers: Mapping[str, Sequence[np.ndarray]]) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The backbone's arrays, then the top layer's weight and bias. Layers are matched by order, not by name."""
    learnt, order = {name: blobs for name, blobs in layers.items() if blobs}, list(layers)
    if len(learnt) != 8 or any(len(blobs) != 2 for blobs in learnt.values()):
        raise UsageError(f"it has {len(learnt)} layers with weights, and CaffeNet has 8, each with a bias")
    if {"norm1", "pool1"} <= set(order) and order.index("norm1") < order.index("pool1"):
        raise UsageError("it normalises before pooling, as AlexNet does")
    width, classes = (blobs[1].size for blobs in list(learnt.values())[-2:])
    with torch.device("meta"):
        shapes = {name: tuple(tensor.shape) for name, tensor in CaffeNet("caffe", width).named_parameters()}
    shapes |= {"weight": (classes, width), "bias": (classes,)}
    state = {}
    found = ((name, blob) for name, blobs in learnt.items() for blob in blobs)
    for (key, shape), (name, blob) in zip(shapes.items(), found, strict=True):
        if blob.squeeze().shape != tuple(side for side in shape if side != 1):  # Old files pad every shape to four.
            raise UsageError(f"its layer {name!r} has the shape {blob.shape}, and CaffeNet's has {shape}")
        if not np.isfinite(blob).all():
            raise UsageError(f"its layer {name!r} holds values that aren't numbers")
        state[key] = blob.reshape(shape)
    weight, bias = state.pop("weight"), state.pop("bias")
    return state, weight, bias


def _mean(location: str | None) -> np.ndarray:
    """In Caffe's channel order."""
    if location is None:
        log.warning(
            "With no --mean, ImageNet's average colour is subtracted; results will differ a little from Caffe's."
        )
        return np.broadcast_to(np.array(IMAGENET_MEAN[::-1], np.float32)[:, None, None], (3, SIZE, SIZE))
    with _reading(location, "a mean file such as imagenet_mean.binaryproto") as data:
        if (mean := caffe.read_blob(data).squeeze()).shape != (3, SIZE, SIZE):
            raise UsageError(f"its shape is {mean.shape}, not (3, {SIZE}, {SIZE})")
    return mean


def _classes(location: str | None, ontology: str | None, outputs: int) -> list[Anp]:
    if location is None:
        return [make_anp(f"class_{index}", 0.0) for index in range(outputs)]
    if len(anps := read_ontology(location)) != outputs:
        raise UsageError(
            f"{location} names {len(anps):,} different classes, and the network has {outputs:,} outputs. "
            "Give the classes.json that came with these weights."
        )
    valued = {anp.name: anp for anp in (read_ontology(ontology) if ontology else ())}
    return [valued.get(anp.name, anp) for anp in anps]
