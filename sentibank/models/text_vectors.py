"""Text vectors by prompt: shipped with the package, cached on disk, or encoded as a last resort."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from sentibank.models.weights import SIGLIP2
from sentibank.storage import open_store

SHIPPED = Path(__file__).with_name("default") / "vectors.safetensors"

log = logging.getLogger(__name__)


def text_vectors(prompts: Sequence[str]) -> np.ndarray:
    """One float32 row per prompt. All pass through float16, so a cached vector equals a fresh one."""
    known = shipped_vectors()
    if any(prompt not in known for prompt in prompts):
        known = known | _cached([prompt for prompt in dict.fromkeys(prompts) if prompt not in known])
    return np.array([known[prompt] for prompt in prompts], np.float32)


@cache
def shipped_vectors() -> dict[str, np.ndarray]:
    return _from_bytes(SHIPPED.read_bytes())


def ship(prompts: Sequence[str]) -> None:
    """Encode the prompts afresh, and replace the shipped file."""
    SHIPPED.write_bytes(_to_bytes(_encode(list(dict.fromkeys(prompts)))))
    shipped_vectors.cache_clear()


def _cached(prompts: list[str]) -> dict[str, np.ndarray]:
    """A cache that is damaged or can't be written costs only time."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sentibank"
    name = f"text-{SIGLIP2.revision}.safetensors"
    vectors: dict[str, np.ndarray] = {}
    with suppress(OSError, safetensors.SafetensorError):
        vectors = _from_bytes((folder / name).read_bytes())
    if missing := [prompt for prompt in prompts if prompt not in vectors]:
        log.info("Encoding %d new phrases, at about 8 a second per core. They are kept in %s.", len(missing), folder)
        vectors |= _encode(missing)
        with suppress(OSError), open_store(str(folder)).publish(name) as file:
            file.write(_to_bytes(vectors))
    return vectors


def _encode(prompts: list[str]) -> dict[str, np.ndarray]:
    from sentibank.models.text_tower import encode_texts  # The default head needs no torch.

    return dict(zip(prompts, encode_texts(prompts).astype(np.float16), strict=True))


def _to_bytes(vectors: Mapping[str, np.ndarray]) -> bytes:
    prompts = np.frombuffer(json.dumps(list(vectors)).encode(), np.uint8)
    return safetensors.numpy.save({"prompts": prompts, "vectors": np.array(list(vectors.values()))})


def _from_bytes(data: bytes) -> dict[str, np.ndarray]:
    tensors = safetensors.numpy.load(data)
    return dict(zip(json.loads(tensors["prompts"].tobytes()), tensors["vectors"], strict=True))
