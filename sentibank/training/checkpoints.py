"""A run's files in the lake: `checkpoints/<name>/<fingerprint>/`. Each is published whole, under the writer's lease."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from sentibank.lake.lake import LakeWriter

Arrays = Mapping[str, np.ndarray]

_NOTES = "notes.json"


class Checkpoints:
    """`last` is all that a run needs to go on, and `best` is what becomes the model."""

    def __init__(self, lake: LakeWriter, name: str, fingerprint: str) -> None:
        self._lake = lake
        self._of_name = f"checkpoints/{name}"
        self._folder = f"{self._of_name}/{fingerprint}"

    def save(self, which: str, arrays: Arrays, notes: Mapping[str, Any]) -> None:
        """The notes travel in the same file, so the two can't fall out of step."""
        content = safetensors.numpy.save({**arrays, _NOTES: np.frombuffer(json.dumps(notes).encode(), np.uint8)})
        self._lake.put(f"{self._folder}/{which}.safetensors", content)

    def has(self, which: str) -> bool:
        return self._lake.store.stat(f"{self._folder}/{which}.safetensors") is not None

    def load(self, which: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = safetensors.numpy.load(self._lake.store.read(f"{self._folder}/{which}.safetensors"))
        return arrays, json.loads(arrays.pop(_NOTES).tobytes())

    def tell(self, progress: Mapping[str, Any]) -> None:
        """Leave word of how far the run is, for whoever started it."""
        self._lake.put(f"{self._folder}/progress.json", json.dumps(progress).encode())

    def progress(self) -> dict[str, Any]:
        try:
            return json.loads(self._lake.store.read(f"{self._folder}/progress.json"))
        except FileNotFoundError:
            return {"step": 0, "history": [], "resumed_at": []}

    def has_rivals(self) -> bool:
        """Whether an unfinished run with other data or settings has the same name."""
        return any(not entry.key.startswith(f"{self._folder}/") for entry in self._lake.store.walk(self._of_name))

    def clear(self) -> None:
        """Remove the files of every run of this name."""
        for entry in list(self._lake.store.walk(self._of_name)):
            self._lake.delete(entry.key)


def section(arrays: Arrays, prefix: str) -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
