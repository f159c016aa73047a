"""Images counted by all that the study can tell about them, and bootstrap resamples of those counts.

Images of one cell are interchangeable, so one multinomial draw over the cells is one resample of the images. Its cost
does not depend on how many images there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

PAIRS = {"open": "closed", "natural": "man-made", "indoor": "outdoor", "face": "no face"}
"""Each attribute with a `p_` column, and its opposite."""

AREA_EDGES = (0.1, 0.25, 0.5, 0.75)
"""The shares of the frame at which one stratum of box area ends and the next begins."""

_SAR_DECIMALS = 6  # In binary, 0.8 - 0.7 is just over 0.1.
_UNKNOWN = 2


@dataclass(frozen=True)
class Cells:
    """The cells that hold an image. A set of images is a boolean mask over them."""

    counts: np.ndarray
    """(1 + resamples, cells): the observed counts, then each resample's."""
    sar_limit: np.ndarray
    """The lowest threshold at which the cell agrees; infinite if there is none, and NaN without a box."""
    stratum: np.ndarray
    """Of box area. An unknown area is a stratum of its own."""
    sides: dict[str, np.ndarray]
    """The mask of each of the eight attributes. An image with a null probability has neither side of that pair."""

    @classmethod
    def of(cls, images: pa.Table, thresholds: Sequence[float], resamples: int, seed: int) -> Self:
        limits = np.array([*sorted(thresholds), np.inf, np.nan])
        sar, area = _floats(images, "sar").round(_SAR_DECIMALS), _floats(images, "box_area")
        probabilities = [_floats(images, f"p_{name}") for name in PAIRS]
        coordinates = (
            np.where(np.isnan(sar), len(limits) - 1, np.searchsorted(limits[:-1], sar)),
            np.where(np.isnan(area), len(AREA_EDGES) + 1, np.digitize(area.astype("f"), np.array(AREA_EDGES, "f"))),
            *(np.where(np.isnan(p), _UNKNOWN, p >= 0.5) for p in probabilities),
        )
        shape = (len(limits), len(AREA_EDGES) + 2, *[_UNKNOWN + 1] * len(PAIRS))
        cells, observed = np.unique(np.ravel_multi_index(coordinates, shape), return_counts=True)
        limit, stratum, *states = np.unravel_index(cells, shape)

        counts = np.zeros((1 + resamples, len(cells)))
        if len(cells):
            counts[0] = observed
            counts[1:] = np.random.default_rng(seed).multinomial(len(images), observed / len(images), resamples)
        sides = {}
        for (name, opposite), state in zip(PAIRS.items(), states, strict=True):
            sides[name], sides[opposite] = state == 1, state == 0
        return cls(counts, limits[limit], stratum, sides)

    @property
    def boxed(self) -> np.ndarray:
        return ~np.isnan(self.sar_limit)

    def partitions(self, threshold: float) -> dict[str, np.ndarray]:
        """At one of the thresholds that the cells were made for. An image without a box is in neither."""
        return {"agree": self.sar_limit <= threshold, "disagree": self.sar_limit > threshold}

    def count(self, mask: np.ndarray) -> np.ndarray:
        """(1 + resamples,): how many images the mask covers."""
        return self.counts @ mask

    def count_by_area(self, mask: np.ndarray) -> np.ndarray:
        """(1 + resamples, strata): the same for each stratum of box area."""
        return self.counts[:, mask] @ np.eye(len(AREA_EDGES) + 2)[self.stratum[mask]]


def _floats(images: pa.Table, column: str) -> np.ndarray:
    """With NaN for null."""
    return images[column].cast(pa.float64()).to_numpy()
