"""Networks that turn an image into an embedding. A backbone is one module here with a `build` function."""

from importlib import import_module
from typing import TYPE_CHECKING

from sentibank.models.model import BackboneSpec

if TYPE_CHECKING:
    from sentibank.models.backbones.base import Backbone


def build(spec: BackboneSpec, own_weights: bytes | None = None) -> "Backbone":
    """The float32 network with its published weights, or with a trained or imported model's own."""
    from safetensors.torch import load

    backbone = import_module(f"{__name__}.{spec.kind}").build(spec)
    if own_weights is not None:
        backbone.load_state_dict(load(own_weights), assign=True)
    return backbone
