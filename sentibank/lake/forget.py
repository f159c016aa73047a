"""Removal. A tombstone is written first; files are then replaced under the same names, derived tables first."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sentibank.lake import inputs, schemas, tombstones
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.lake.tombstones import Tombstone, owner_hash, source_hash


@dataclass(frozen=True)
class Removal:
    tombstone: Tombstone
    sources: list[str]
    """The lake's sources that it covers."""
    stored_images: int


def plan_removal(
    lake: Lake, sources: Collection[str] = (), image_ids: Collection[str] = (), owners: Collection[str] = ()
) -> Removal:
    """Everything that goes with these: all bytes that they ever gave, and every source that shares those bytes."""
    asked = Tombstone(sources=frozenset(map(source_hash, sources)), owners=frozenset(map(owner_hash, owners)))
    hashes, ids = set(asked.sources), set(image_ids)
    if owners:  # A photo keeps one owner, and the lists that name it may give several.
        for footer, schema in inputs.catalog(lake).values():
            rows = lake.read("inputs", inputs.file_of(footer.name), ["source", *_owner_columns(schema.names)])
            for column in rows.columns[1:]:
                pairs = zip(rows["source"].to_pylist(), column.to_pylist(), strict=True)
                hashes |= {source_hash(source) for source, owner in pairs if asked.names(owner)}
    covered: set[str] = set()
    size = -1
    while size < len(hashes) + len(ids):
        size = len(hashes) + len(ids)
        so_far = asked.model_copy(update={"sources": hashes})
        for _, rows in lake.scan("photos", ["source", "owner", "image_id", "earlier_ids"]):
            for source, owner, image_id, earlier in zip(*rows.to_pydict().values(), strict=True):
                if image_id in ids or so_far.covers(source) or asked.names(owner):
                    covered.add(source)
                    hashes.add(source_hash(source))
                    ids |= {image_id, *(earlier or ())} - {None}
    stored, strays = _ids(lake, "images", "image_id"), set()
    if sources or owners:
        named = pa.concat_arrays([_ids(lake, "photos", "image_id"), _ids(lake, "photos", "earlier_ids")])
        strays = set(stored.filter(pc.invert(pc.is_in(stored, named))).to_pylist())
    wanted = _texts(ids | strays)
    members = [row for _, rows in lake.scan("groups") for row in _among(rows, "group_id", wanted).to_pylist()]
    heirs = sorted(
        (row["image_id"], row["group_id"])
        for row in members
        if row["image_id"] not in ids and row["image_id"] not in strays
    )
    renamed = {group: image_id for image_id, group in reversed(heirs)}
    tombstone = Tombstone(
        sources=frozenset(hashes),
        owners=asked.owners,
        image_ids=frozenset(ids),
        strays=frozenset(strays),
        renamed_groups=renamed,
    )
    return Removal(tombstone, sorted(covered), pc.is_in(stored, _texts(ids)).true_count)


def forget(lake: LakeWriter, removal: Removal) -> None:
    content = removal.tombstone.model_dump_json().encode()
    lake.put(f"{tombstones.PENDING}/{hashlib.sha256(content).hexdigest()[:24]}.json", content)
    finish_pending(lake)


def extend(lake: LakeWriter, forgotten: Tombstone, sources: Iterable[str]) -> None:
    """Forget those of `sources` that no tombstone names yet: an owner's new photos, or old bytes at a new URL."""
    if new := [source for source in sources if not forgotten.covers(source)]:
        forget(lake, plan_removal(lake, new))


def forgotten_sources(lake: Lake) -> Iterator[str]:
    for _, rows in lake.scan("photos", ["source", "status"]):
        yield from rows.filter(pc.field("status") == "forgotten")["source"].to_pylist()


def finish_pending(lake: LakeWriter) -> None:
    for key, tombstone in tombstones.stored(lake, tombstones.PENDING):
        for study in lake.keys(schemas.STUDIES):  # One by owner would name them.
            lake.delete(study)
        _remove_images(lake, tombstone)
        _blank_sources(lake, tombstone)
        lake.put(key.replace(tombstones.PENDING, tombstones.DONE), lake.store.read(key))
        lake.delete(key)


def forgotten_photo(source: str) -> dict[str, Any]:
    return {"source": source, "status": "forgotten", "reason": "removed on request", "ingested_at": schemas.now()}


def _remove_images(lake: LakeWriter, tombstone: Tombstone) -> None:
    ids = _texts(tombstone.image_ids | tombstone.strays)
    for table in (*schemas.DERIVED, "images"):
        keys = ["image_id", "group_id"] if table == "groups" else ["image_id"]
        for name, rows in lake.scan(table, keys):
            if any(len(_among(rows, key, ids)) for key in keys):
                rows = lake.read(table, name)
                rows = rows.filter(pc.invert(pc.is_in(rows["image_id"], ids)))
                if table == "groups":
                    groups = [tombstone.renamed_groups.get(group, group) for group in rows["group_id"].to_pylist()]
                    rows = rows.set_column(1, "group_id", _texts(groups))
                lake.write(table, name, rows)


def _blank_sources(lake: LakeWriter, tombstone: Tombstone) -> None:
    def hidden(rows: pa.Table | pa.RecordBatch) -> list[bool]:
        owners = (rows[column].to_pylist() for column in _owner_columns(rows.schema.names))
        pairs = zip(rows["source"].to_pylist(), *owners, strict=True)
        return [tombstone.covers(source) or any(map(tombstone.names, names)) for source, *names in pairs]

    for footer, schema in inputs.catalog(lake).values():
        if any(hidden(lake.read("inputs", inputs.file_of(footer.name), ["source", *_owner_columns(schema.names)]))):
            batches = inputs.batches(lake, footer.name)
            inputs.write(lake, footer, (inputs.blanked(batch, hidden(batch)) for batch in batches), schema)
    for name, rows in lake.scan("photos", ["source"]):
        if sources := set(filter(tombstone.covers, rows["source"].to_pylist())):
            photos = lake.read("photos", name).to_pylist()
            photos = [forgotten_photo(row["source"]) if row["source"] in sources else row for row in photos]
            lake.write("photos", name, pa.Table.from_pylist(photos, schemas.PHOTOS))


def _owner_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower() in tombstones.OWNER_COLUMNS]


def _ids(lake: Lake, table: str, column: str) -> pa.Array:
    parts = (rows[column].combine_chunks() for _, rows in lake.scan(table, [column]))
    return pa.concat_arrays([_texts(()), *(part.flatten() if pa.types.is_list(part.type) else part for part in parts)])


def _texts(values: Collection[str]) -> pa.Array:
    return pa.array(list(values), pa.string())


def _among(rows: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return rows.filter(pc.is_in(rows[column], values))
