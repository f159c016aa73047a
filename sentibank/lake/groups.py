"""The `groups` table: each run adds one file, for the shards of `images` that no file covers yet."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.images.grouping import leaders
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter


def grouped_shards(lake: Lake) -> set[str]:
    return {shard for _, rows in lake.scan("groups", ["shard"]) for shard in pc.unique(rows["shard"]).to_pylist()}


def ungrouped_shards(lake: Lake) -> list[str]:
    done = grouped_shards(lake)
    return [shard for shard in lake.names("images") if shard not in done]


def group_new_images(lake: LakeWriter) -> int:
    """Give every image a group, and return how many of the new ones joined another's."""
    shards = ungrouped_shards(lake)
    parts = [
        rows.append_column("shard", pa.repeat(shard, len(rows)))
        for shard, rows in lake.scan("images", ["image_id", "phash"], shards)
        if len(rows)
    ]
    if not parts:
        return 0
    new = pa.concat_tables(parts).sort_by("image_id")  # So that groups don't depend on how work was shared out.
    hashed = pc.field("phash").is_valid()
    old = pa.concat_tables([schemas.GROUPS.empty_table(), *(rows for _, rows in lake.scan("groups"))])
    again = old.filter(pc.is_in(old["image_id"], new["image_id"].combine_chunks()))  # Their first shard was lost.
    if not len(new := new.filter(pc.invert(pc.is_in(new["image_id"], again["image_id"].combine_chunks())))):
        return 0
    old = old.select(schemas.GROUPS.names[:3]).filter(hashed & (pc.field("image_id") == pc.field("group_id")))
    candidates = pa.concat_tables([old.select(["image_id", "phash"]), new.filter(hashed).select(["image_id", "phash"])])
    known = len(old)
    hashes = np.frombuffer(
        b"".join(bytes.fromhex("".join(batch["phash"].to_pylist())) for batch in candidates.to_batches(1 << 16)),
        np.uint8,
    )
    found = candidates["image_id"].take(leaders(hashes.reshape(-1, 32), known)[known:])
    group_ids = pc.replace_with_mask(
        new["image_id"].combine_chunks(), new["phash"].is_valid().combine_chunks(), found.combine_chunks()
    )
    lake.write(
        "groups",
        schemas.file_name(pc.unique(new["shard"]).to_pylist()),
        new.add_column(1, "group_id", group_ids).cast(schemas.GROUPS),
    )
    return pc.sum(pc.not_equal(new["image_id"], group_ids)).as_py()
