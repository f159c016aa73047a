"""A model is a backbone and a head. Its id names everything that affects its numbers."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sentibank.errors import UsageError
from sentibank.images import preprocess
from sentibank.models.head import Head
from sentibank.models.weights import HubModel
from sentibank.settings import Settings


class BackboneSpec(Settings):
    """Two models with equal specs give equal embeddings."""

    kind: str
    """The module in `sentibank.models.backbones`."""
    published: HubModel | None = None
    own_weights: str | None = None
    """SHA-256 of the model folder's `backbone.safetensors`, if it was trained or imported."""
    options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    preprocessing: int = preprocess.VERSION


@dataclass(frozen=True)
class Model:
    name: str
    backbone: BackboneSpec
    head: Head
    card: dict[str, Any] = field(default_factory=dict)
    """Data, settings and figures, for people. It is no part of the id."""

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(self.backbone.model_dump_json().encode())
        for _, content in sorted(self.head.to_files().items()):
            digest.update(content)
        return f"{self.name}-{digest.hexdigest()[:12]}"


def check_name(name: str) -> str:
    """Names become folder names and partition values."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,63}", name):
        raise UsageError(f"{name!r} can't be a name: start with a letter, then use up to 63 letters, digits, _ . or -.")
    return name
