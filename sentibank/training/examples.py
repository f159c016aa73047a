"""Labelled rows of `images` or `features`, known by their place in the lake and read a row group at a time."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.model import BackboneSpec

PIXELS = ("bytes", "format", "mode", "width", "height", "orientation")
EMBEDDINGS = ("embedding",)
_READERS = 8


@dataclass(frozen=True, eq=False)
class Examples:
    """It holds no image, so it is small enough to hand to every worker."""

    columns: tuple[str, ...]
    row_groups: list[tuple[str, str, int]]
    """Each as a table, a file and a number."""
    row_bytes: float
    group: np.ndarray
    """For each example, its place in `row_groups`; -1 if the lake has no row for it."""
    row: np.ndarray
    label: np.ndarray

    def __len__(self) -> int:
        return len(self.group)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Examples":
        return replace(self, group=self.group[chosen], row=self.row[chosen], label=self.label[chosen])

    def read(self, lake: Lake) -> pa.Table:
        """`columns` and `label`, in the examples' order."""
        order = np.argsort(self.group, kind="stable")
        groups, starts = np.unique(self.group[order], return_index=True)

        def read_group(group: int, rows: np.ndarray) -> pa.Table:
            table, name, number = self.row_groups[group]
            return lake.open(table, name).read_row_group(number, self.columns, use_threads=False).take(rows)

        with ThreadPoolExecutor(_READERS) as pool:
            parts = list(pool.map(read_group, groups, np.split(self.row[order], starts[1:])))
        return pa.concat_tables(parts).take(np.argsort(order)).append_column("label", pa.array(self.label))

    def batches(self, lake: Lake, size: int) -> Iterator[pa.RecordBatch]:
        """Every example once, in the order that is quickest to read."""
        order = np.argsort(self.group, kind="stable")
        for start in range(0, len(order), size):
            yield one_batch(self[order[start : start + size]].read(lake))


def one_batch(rows: pa.Table) -> pa.RecordBatch:
    return rows.combine_chunks().to_batches()[0]


def of_images(lake: Lake, image_ids: Sequence[str], labels: np.ndarray) -> Examples:
    return _locate(lake, dict.fromkeys(lake.names("images"), "images"), PIXELS, image_ids, labels)


def of_embeddings(lake: Lake, backbone: BackboneSpec, image_ids: Sequence[str], labels: np.ndarray) -> Examples:
    """From the `features` of any model with this backbone."""
    tables = [schemas.of_model("features", model_id) for model_id in registry.sharing_backbone(lake, backbone)]
    files = {shard: table for table in reversed(tables) for shard in lake.names(table)}
    return _locate(lake, files, EMBEDDINGS, image_ids, labels)


def _locate(
    lake: Lake, files: Mapping[str, str], columns: tuple[str, ...], image_ids: Sequence[str], labels: np.ndarray
) -> Examples:
    def index(name: str) -> list[tuple[tuple[str, str, int], pa.Table, int]]:
        file = lake.open(files[name], name)
        ids, start, found = file.read(["image_id"], use_threads=False), 0, []
        dense = file.schema_arrow.get_field_index(columns[0])
        for number, group in enumerate(map(file.metadata.row_group, range(file.num_row_groups))):
            size = group.column(dense).total_uncompressed_size
            found.append(((files[name], name, number), ids.slice(start, group.num_rows), size))
            start += group.num_rows
        return found

    with ThreadPoolExecutor(2 * _READERS) as pool:
        indexed = [group for groups in pool.map(index, sorted(files)) for group in groups]
    stored = pa.chunked_array([chunk for _, ids, _ in indexed for chunk in ids["image_id"].chunks], pa.string())
    places = pc.index_in(pa.array(image_ids, pa.string()), stored.combine_chunks()).fill_null(-1).to_numpy()
    starts = np.cumsum([0, *(len(ids) for _, ids, _ in indexed)])
    group = np.searchsorted(starts, places, side="right") - 1
    row_bytes = sum(size for _, _, size in indexed) / max(len(stored), 1)
    return Examples(columns, [place for place, _, _ in indexed], row_bytes, group, places - starts[group], labels)
