"""The exports that hold whole feature vectors: one column for each ANP, and the 2014 tool's JSON.

Features lie in the order of shards and are wanted in the order of rows, so they pass through a temporary file.
"""

import json
import logging
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import numpy as np
import pyarrow as pa

from sentibank.lake import inputs, lookup
from sentibank.lake.lake import Lake
from sentibank.models.model import Model

Ids = Sequence[str | None]

_NAME_LENGTH = 32
"""Stata's limit."""

log = logging.getLogger(__name__)


def column_names(anps: Sequence[str]) -> list[str]:
    """Distinct names that R, Stata and SPSS all take as they are."""
    names: dict[str, None] = {}
    for number, anp in enumerate(anps, 1):
        letters = "".join(letter for letter in unicodedata.normalize("NFKD", anp) if not unicodedata.combining(letter))
        name = re.sub(r"[^a-z0-9]+", "_", letters).strip("_")
        name = (name if name[:1].isalpha() else f"anp_{name or number}")[:_NAME_LENGTH]
        while name in names:
            name = f"{name[: _NAME_LENGTH - len(str(number)) - 1]}_{number}"
            number += 1
        names[name] = None
    return list(names)


def widened(lake: Lake, model: Model, reader: pa.RecordBatchReader, ids: Ids) -> pa.RecordBatchReader:
    """The rows of `reader`, each followed by its image's probabilities. `ids` are all the images among them."""
    names = column_names([anp.name for anp in model.head.anps])
    theirs = inputs.without_clashes(reader.schema.names, names)
    schema = pa.schema([*zip(theirs, reader.schema.types, strict=True), *((name, pa.float32()) for name in names)])
    absent = np.full(len(names), np.nan, np.float32)

    def batches() -> Iterator[pa.RecordBatch]:
        with _spooled(lake, model, "anp", ids) as read:
            for batch in filter(len, reader):
                found = map(read, batch["image_id"].to_pylist())
                columns = np.stack([vector if len(vector) else absent for vector in found], axis=1)
                probabilities = (pa.array(column, mask=np.isnan(column)) for column in columns)
                yield pa.record_batch([*batch.columns, *probabilities], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_sentibank_json(lake: Lake, model: Model, ids: Ids, stream: TextIO) -> None:
    """Images have no names there, so one with no score keeps its place, empty."""
    names, empty = np.array([anp.name for anp in model.head.anps]), 0
    stream.write(f'{{"number": {len(ids)}, "images": [')
    with _spooled(lake, model, "anp", ids) as anp_of, _spooled(lake, model, "embedding", ids) as embedding_of:
        for index, image_id in enumerate(ids):
            order = np.argsort(-(anp := anp_of(image_id)), kind="stable")
            concepts = dict(zip(names[order].tolist(), _short(anp[order]), strict=True))
            image = {"features": _short(embedding_of(image_id)), "bi-concepts": concepts}
            stream.write(f"{',' if index else ''}\n{json.dumps(image)}")
            empty += not concepts
    stream.write("\n]}\n")
    if empty:
        log.warning(f"{empty:,} rows have no score. They keep their places, with empty features and bi-concepts.")


def _short(vector: np.ndarray) -> list[float]:
    return pa.array(vector).cast(pa.string()).cast(pa.float64()).to_numpy().tolist()


@contextmanager
def _spooled(lake: Lake, model: Model, column: str, ids: Ids) -> Iterator[Callable[[str | None], np.ndarray]]:
    """Gives a function from an id to its vector, which is empty if the image has none."""
    with tempfile.TemporaryFile() as spool:
        slots: dict[str | None, int] = {}
        size = 0
        for image_id, vector in lookup.vectors(lake, model.id, column, filter(None, ids)):
            slots[image_id], size = len(slots), spool.write(vector.tobytes())

        def read(image_id: str | None) -> np.ndarray:
            spool.seek(size * slots.get(image_id, len(slots)))
            return np.frombuffer(spool.read(size), np.float32)

        yield read
