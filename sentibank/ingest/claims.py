"""Who stores an image. Its id is known only after the download, so workers ask before they publish."""

from collections.abc import Callable, Sequence

import numpy as np

from sentibank.lake import schemas

_DIGEST_BYTES = 16


def digests(image_ids: Sequence[str]) -> np.ndarray:
    """Half of each SHA-256, which is still far beyond collisions."""
    return np.frombuffer(
        bytes.fromhex("".join(image_id[: 2 * _DIGEST_BYTES] for image_id in image_ids)), f"S{_DIGEST_BYTES}"
    )


class Claims:
    """Every id that is stored or about to be, at 16 bytes each, in sorted runs that merge as they grow."""

    def __init__(self, stored: np.ndarray, is_published: Callable[[str], bool]) -> None:
        self._runs = [np.sort(stored)]
        self._is_published = is_published
        self._open: dict[int, tuple[str, np.ndarray]] = {}

    def claim(self, batch: int, image_ids: Sequence[str]) -> list[str]:
        """Those of the distinct `image_ids` that `batch` must now publish, as the shard that they name.

        If its last claim never reached the lake, it is a retry, and those ids are free again.
        """
        if batch in self._open:
            shard, lost = self._open.pop(batch)
            if not self._is_published(shard):
                self._runs = [run[~_contains(lost, run)] for run in self._runs]
        asked = digests(image_ids)
        free = ~np.any([_contains(run, asked) for run in self._runs], axis=0)
        granted = [image_id for image_id, is_free in zip(image_ids, free, strict=True) if is_free]
        if granted:
            self._runs.append(np.sort(asked[free]))
            self._open[batch] = schemas.file_name(granted), self._runs[-1]
            while len(self._runs) > 1 and len(self._runs[-2]) <= 2 * len(self._runs[-1]):
                self._runs[-2:] = [np.sort(np.concatenate(self._runs[-2:]), kind="stable")]
        return granted

    def close(self, batch: int) -> None:
        """`batch` has published all that it claimed."""
        self._open.pop(batch, None)


def _contains(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values
