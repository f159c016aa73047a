"""The tables of "When Saliency Meets Sentiment" (Zheng, Chen and Luo 2017), with intervals and a control for box area.

Every function takes a table with one row per image:

- `sar`: the least absolute difference between the image's `p_positive` and a box's; null when there is no box;
- `n_boxes`, and `box_area`: the share of the frame in the box that sets `sar`;
- `p_open`, `p_natural`, `p_indoor`, `p_face`: an image has the attribute from 0.5 up, and otherwise its opposite.

With `by`, each value of that column is studied alone and named, as text, in a first column `group`. Shares and
discrimination ratios (DR) are fractions, not per cent. Whatever is undefined is null.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from sentibank.errors import UsageError
from sentibank.saliency.cells import PAIRS, Cells
from sentibank.settings import Settings

MAX_GROUPS = 200
MIN_IMAGES = 30
MIN_EXPECTED = 5

_Row = dict[str, Any]
_Threshold = Annotated[float, Field(ge=0, le=1)]


class StudySettings(Settings):
    thresholds: tuple[_Threshold, ...] = (0.08, 0.1, 0.15, 0.18, 0.2)
    figure_threshold: _Threshold = 0.15
    """The one threshold of the attribute distributions."""
    resamples: int = Field(default=2000, ge=1)
    confidence: float = Field(default=0.95, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)


DEFAULTS = StudySettings()


def _with_interval(name: str) -> dict[str, pa.DataType]:
    return dict.fromkeys((name, f"{name}_low", f"{name}_high"), pa.float64())


_TEXT, _COUNT, _FLOAT, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_PARTITION = {"threshold": _FLOAT, "partition": _TEXT}
_SHARE = {"images": _COUNT, "out_of": _COUNT, **_with_interval("share"), "too_small": _FLAG}
_RATIO = {**_SHARE, **_with_interval("dr"), **_with_interval("dr_within_area")}


def object_counts(images: pa.Table, by: str | None = None) -> pa.Table:
    """Table 1. `objects_per_image` is over all images; `objects_per_boxed_image` leaves out those with none."""

    def rows(group: pa.Table) -> Iterator[_Row]:
        boxes = group["n_boxes"].cast(_COUNT).fill_null(0).to_numpy()
        boxed, objects = int(np.count_nonzero(boxes)), int(boxes.sum())
        yield {
            "images": len(boxes),
            "boxed_images": boxed,
            "objects": objects,
            "objects_per_image": objects / len(boxes) if len(boxes) else None,
            "objects_per_boxed_image": objects / boxed if boxed else None,
        }

    columns = dict.fromkeys(("images", "boxed_images", "objects"), _COUNT)
    return _tabulate(images, by, rows, columns | {"objects_per_image": _FLOAT, "objects_per_boxed_image": _FLOAT})


def attribute_shares(images: pa.Table, by: str | None = None, settings: StudySettings = DEFAULTS) -> pa.Table:
    """Figures 4 and 5: each attribute's share of `all` images, of the `boxed` ones, of `agree` and of `disagree`."""

    def rows(group: pa.Table) -> Iterator[_Row]:
        cells = Cells.of(group, [settings.figure_threshold], settings.resamples, settings.seed)
        parts = {"all": np.ones_like(cells.boxed), "boxed": cells.boxed} | cells.partitions(settings.figure_threshold)
        for (partition, inside), (attribute, having) in product(parts.items(), cells.sides.items()):
            names = {"threshold": settings.figure_threshold, "partition": partition, "attribute": attribute}
            yield names | _share(cells.count(inside & having), cells.count(inside), settings)

    return _tabulate(images, by, rows, _PARTITION | {"attribute": _TEXT} | _SHARE)


def agreement(images: pa.Table, by: str | None = None, settings: StudySettings = DEFAULTS) -> pa.Table:
    """Table 2's margin: the shares of the boxed images that agree (SAR at most the threshold) and disagree."""

    def rows(group: pa.Table) -> Iterator[_Row]:
        cells = Cells.of(group, settings.thresholds, settings.resamples, settings.seed)
        for names, inside in _partitions(cells, settings):
            yield names | _share(cells.count(inside), cells.count(cells.boxed), settings)

    return _tabulate(images, by, rows, _PARTITION | _SHARE)


def discrimination(images: pa.Table, by: str | None = None, settings: StudySettings = DEFAULTS) -> pa.Table:
    """Table 2: for each threshold, partition and attribute.

    Of the `out_of` boxed images with the attribute, `images` are in the partition. `dr` is that count over the one
    expected from the partition's share of all boxed images, less 1. `dr_within_area` takes the expectation from images
    whose boxes are about as large, so an attribute that only goes with large boxes gets 0.
    """

    def rows(group: pa.Table) -> Iterator[_Row]:
        cells = Cells.of(group, settings.thresholds, settings.resamples, settings.seed)
        return _ratios(cells, [({"attribute": name}, having) for name, having in cells.sides.items()], settings)

    return _tabulate(images, by, rows, _PARTITION | {"attribute": _TEXT} | _RATIO)


def combinations(images: pa.Table, by: str | None = None, settings: StudySettings = DEFAULTS) -> pa.Table:
    """Table 3: as `discrimination`, for the 16 combinations. Four flags say which side of each pair a row means."""

    def rows(group: pa.Table) -> Iterator[_Row]:
        cells = Cells.of(group, settings.thresholds, settings.resamples, settings.seed)
        subsets = []
        for sides in product(*PAIRS.items()):
            names = {"attribute": ", ".join(sides)} | {name: name in sides for name in PAIRS}
            subsets.append((names, np.all([cells.sides[side] for side in sides], axis=0)))
        return _ratios(cells, subsets, settings)

    return _tabulate(images, by, rows, _PARTITION | {"attribute": _TEXT} | dict.fromkeys(PAIRS, _FLAG) | _RATIO)


def _partitions(cells: Cells, settings: StudySettings) -> Iterator[tuple[_Row, np.ndarray]]:
    for threshold in settings.thresholds:
        for partition, inside in cells.partitions(threshold).items():
            yield {"threshold": threshold, "partition": partition}, inside


def _ratios(cells: Cells, subsets: list[tuple[_Row, np.ndarray]], settings: StudySettings) -> Iterator[_Row]:
    boxed = cells.count_by_area(cells.boxed)
    subset_sizes = [cells.count_by_area(having & cells.boxed) for _, having in subsets]
    for partition_names, inside in _partitions(cells, settings):
        in_partition = cells.count_by_area(inside)
        rate = _divide(in_partition.sum(axis=1), boxed.sum(axis=1))
        rate_by_area = in_partition / np.maximum(boxed, 1)
        for (names, having), sizes in zip(subsets, subset_sizes, strict=True):
            observed, size = cells.count(inside & having), sizes.sum(axis=1)
            row = partition_names | names | _share(observed, size, settings)
            row |= _estimate("dr", _divide(observed, size * rate) - 1, settings)
            row |= _estimate("dr_within_area", _divide(observed, (sizes * rate_by_area).sum(axis=1)) - 1, settings)
            row["too_small"] |= bool(size[0] * min(rate[0], 1 - rate[0]) < MIN_EXPECTED)
            yield row


def _share(part: np.ndarray, whole: np.ndarray, settings: StudySettings) -> _Row:
    counts = {"images": int(part[0]), "out_of": int(whole[0]), "too_small": bool(whole[0] < MIN_IMAGES)}
    return counts | _estimate("share", _divide(part, whole), settings)


def _estimate(name: str, values: np.ndarray, settings: StudySettings) -> _Row:
    """The observed value, which comes first, and the percentile interval of the resamples in which it is defined."""
    if np.isnan(values[0]):
        return {}
    resampled, tail = values[1:][~np.isnan(values[1:])], (1 - settings.confidence) / 2
    low, high = np.quantile(resampled, [tail, 1 - tail]) if len(resampled) else (None, None)
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom > 0)


def _tabulate(
    images: pa.Table, by: str | None, rows: Callable[[pa.Table], Iterator[_Row]], columns: dict[str, pa.DataType]
) -> pa.Table:
    if by is None:
        return pa.Table.from_pylist(list(rows(images)), pa.schema(columns))
    grouped = [{"group": name} | row for name, group in _groups(images, by) for row in rows(group)]
    return pa.Table.from_pylist(grouped, pa.schema({"group": _TEXT} | columns))


def _groups(images: pa.Table, by: str) -> Iterator[tuple[str | None, pa.Table]]:
    """In the order of the column's values, with the images that have none last."""
    if by not in images.column_names:
        raise UsageError(f"There is no column {by!r} to group by. The columns are {', '.join(images.column_names)}.")
    column = images[by]
    if pa.types.is_nested(column.type):
        raise UsageError(f"Can't group by {by!r}: it holds several values per image.")
    if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
        column = column.cast(_TEXT)
    values = pc.unique(column).sort()
    if len(values) > MAX_GROUPS:
        raise UsageError(f"{by!r} has {len(values):,} different values; group by a column with at most {MAX_GROUPS}.")
    positions = pc.index_in(column, value_set=values)
    for position, name in enumerate(values.cast(_TEXT).to_pylist()):
        yield name, images.filter(pc.equal(positions, position))
