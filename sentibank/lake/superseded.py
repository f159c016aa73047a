"""After a shard of `images` is lost, its images come back in other shards, and are scored again there."""

import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter


def orphans(lake: Lake) -> list[tuple[str, str]]:
    """The table and name of each derived file whose shard of `images` is gone."""
    names = [(table, name) for table in schemas.ALIGNED for name in lake.names(table)]
    shards = set(lake.names("images")) if names else set()
    return [(table, name) for table, name in names if name.rpartition("/")[2] not in shards]


def drop_superseded(lake: LakeWriter) -> None:
    """Take the images that are back out of orphaned files, so that no row stands twice. The others keep their rows."""
    if not (found := orphans(lake)):
        return
    stored = pa.concat_tables(
        [schemas.IMAGES.empty_table().select([0]), *(rows for _, rows in lake.scan("images", ["image_id"]))]
    )
    for table, name in found:
        ids = lake.read(table, name, ["image_id"])["image_id"]
        back = pc.is_in(
            ids, stored.filter(pc.is_in(stored["image_id"], ids.combine_chunks()))["image_id"].combine_chunks()
        )
        if pc.all(back, min_count=0).as_py():
            lake.delete(f"{table}/{name}.parquet")
        elif pc.any(back).as_py():
            lake.write(table, name, lake.read(table, name).filter(pc.invert(back)))
