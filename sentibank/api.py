"""Scoring and querying from Python, with no Ray. `import sentibank` offers these names."""

import io
import os
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import islice
from typing import IO, TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa
from PIL import Image

from sentibank.errors import UsageError
from sentibank.images import preprocess
from sentibank.images.decode import MAX_MEGAPIXELS, BadImage, as_seen, opened
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, Location, open_lake
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.prefetch import prefetched
from sentibank.sources.listing import URL, absolute
from sentibank.storage import is_s3, read_bytes

if TYPE_CHECKING:
    from sentibank.models.embedder import Embedder

Picture = Location | bytes | IO[bytes] | Image.Image
"""A path, an `s3://` URL, an image file's content or its open stream, or a Pillow image."""

__all__ = ["Lake", "Predictor", "load_model", "open_lake"]

_BATCH, _DECODED_AHEAD = 128, 8


class Predictor:
    """A model on this machine. Its network is loaded when the first image needs it."""

    def __init__(self, model: Model, lake: Lake | None = None, device: str | None = None) -> None:
        self.model, self._lake, self._device = model, lake, device

    @property
    def anps(self) -> list[str]:
        """The pairs' names, in the order of the `anp` column."""
        return [anp.name for anp in self.model.head.anps]

    def predict(self, images: Picture | Iterable[Picture], features: bool = False) -> pa.Table:
        """One row for each image, in order, with the columns of `scores`. `features` adds `anp` and `embedding`."""
        embeddings = self.embed(images)
        anp, columns = self.model.head.predict(embeddings)
        if features:
            columns |= {"anp": schemas.to_vectors(anp), "embedding": schemas.to_vectors(embeddings)}
        return pa.table(columns)

    def embed(self, images: Picture | Iterable[Picture]) -> np.ndarray:
        """One float32 row for each image. One that can't be read raises a `UsageError` that names it."""
        embedder = self._embedder
        many = isinstance(images, Iterable) and not isinstance(images, str | bytes | io.IOBase)
        numbered = enumerate(map(_detached, cast(Iterable[Picture], images if many else [images])))
        pixels = prefetched(embedder.pool, partial(_pixels, embedder.size), numbered, _DECODED_AHEAD)
        parts = [np.empty((0, embedder.width), np.float32)]
        while batch := list(islice(pixels, _BATCH)):
            parts.append(embedder.embed_pixels(np.stack(batch)))
        return np.concatenate(parts)

    @cached_property
    def _embedder(self) -> "Embedder":
        from sentibank.models.embedder import load_embedder

        return load_embedder(self._lake, self.model, self._device)


def load_model(
    name: str | None = None,
    *,
    lake: Lake | Location | None = None,
    ontology: Location | None = None,
    device: str | None = None,
) -> Predictor:
    """A built-in model or one of a lake's, chosen as `sentibank score` would. It uses a GPU if there is one."""
    lake = None if lake is None else open_lake(lake)
    return Predictor(registry.choose(lake, name, None if ontology is None else os.fspath(ontology)), lake, device)


def _detached(image: Picture) -> object:
    """Decoding runs a little behind the caller's iterator, which may close a file or seek to another frame."""
    if isinstance(image, Image.Image):
        return as_seen(image)
    return image.read() if isinstance(image, io.IOBase) else image


def _pixels(size: int, numbered: tuple[int, object]) -> np.ndarray:
    number, image = numbered
    if isinstance(image, Image.Image):
        return preprocess.squash(image, size)
    if not isinstance(image, str | os.PathLike | bytes):
        raise UsageError(f"Image {number} is of type {type(image).__name__}. Give a path, bytes or a Pillow image.")
    name = f"image {number}" if isinstance(image, bytes) else os.fspath(image)
    if URL.match(name) and not is_s3(name):
        raise UsageError(f"{name} is a URL. Download it first, or score it with `sentibank run`.")
    try:
        data = image if isinstance(image, bytes) else read_bytes(absolute(name))
        with opened(data, MAX_MEGAPIXELS):
            return preprocess.pixels(data, size)
    except (BadImage, OSError) as error:
        raise UsageError(f"Can't read {name}: {getattr(error, 'strerror', None) or error}.") from None
