"""The `photos` table. A source keeps its place in one small file, which is replaced when its row changes."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import schemas
from sentibank.lake.lake import LakeWriter


def upsert(lake: LakeWriter, name: str, rows: Sequence[dict[str, Any]]) -> None:
    """Add `rows` to the file `name`, in place of any there with the same sources."""
    table = pa.Table.from_pylist(list(rows), schemas.PHOTOS)
    if lake.has("photos", name):
        old = lake.read("photos", name)
        table = pa.concat_tables(
            [old.filter(pc.invert(pc.is_in(old["source"], table["source"].combine_chunks()))), table]
        )
    lake.write("photos", name, table)
