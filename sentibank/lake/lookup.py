"""Rows by `image_id`. Only the ids of a table are read, and then the files that hold one that is wanted."""

from collections.abc import Iterable, Iterator

import numpy as np

from sentibank.lake import schemas
from sentibank.lake.lake import Lake


def locate(lake: Lake, table: str, ids: Iterable[str]) -> dict[str, set[str]]:
    """For each file that holds some of `ids`, which ones."""
    left, places = set(ids), {}
    for name, rows in lake.scan(table, ["image_id"]) if left else ():
        if found := left.intersection(rows["image_id"].to_pylist()):
            places[name] = found
            left -= found
            if not left:
                break
    return places


def vectors(lake: Lake, model_id: str, column: str, ids: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The `anp` or `embedding` of each of `ids` that has one, in no fixed order."""
    table, wanted = schemas.of_model("features", model_id), set(ids)
    for _, rows in lake.scan(table, ["image_id", column], list(locate(lake, table, wanted))):
        for image_id, vector in zip(rows["image_id"].to_pylist(), schemas.to_matrix(rows[column]), strict=True):
            if image_id in wanted:
                yield image_id, vector.copy()


def originals(lake: Lake, shard: str, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """The stored files of `ids` in one shard of `images`, a row group at a time."""
    file, wanted = lake.open("images", shard), set(ids)
    for group in range(file.num_row_groups):
        held = file.read_row_group(group, ["image_id"], use_threads=False)["image_id"].to_pylist()
        if rows := [row for row, image_id in enumerate(held) if image_id in wanted]:
            data = file.read_row_group(group, ["bytes"], use_threads=False)["bytes"]
            yield from ((held[row], data[row].as_py()) for row in rows)
