"""Checks every invariant of a lake, and says how to mend each breach."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from sentibank.errors import SentibankError
from sentibank.lake import lease, schemas, superseded, tombstones
from sentibank.lake.duck import NAME_OF_FILE, open_connection, sql_errors, table_sql
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.models.scoring import set_aside_images

_KEYS = {"inputs": 'list, "row"', "photos": "source", "regions": "image_id, rank", "splits": "image_id, anp"}
_RUN_AGAIN = "run the same job again"
_DELETE = f"Delete it, then {_RUN_AGAIN}."


class Breach(NamedTuple):
    what: str
    mend: str


def verify(lake: Lake, read_bytes: bool = True) -> list[Breach]:
    """Files are checked first, since the other checks can't read a damaged one."""
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for table in schemas.TABLES:
        for entry in lake.store.walk(table):
            folders[entry.key.rpartition("/")[0]].append(entry.key)
    if breaches := [breach for keys in folders.values() for key in keys for breach in _file(lake, key, read_bytes)]:
        return breaches
    with sql_errors():
        return [*_rows(lake, folders), *_alignment(lake, folders), *_models(lake, folders)]


def _file(lake: Lake, key: str, read_bytes: bool) -> Iterator[Breach]:
    table, name = key.removesuffix(".parquet").split("/", 1)
    if not key.endswith(".parquet"):
        if not key.endswith("/.DS_Store"):
            yield Breach(f"{key} is not a Parquet file, and trips readers of the folder.", "Move it out of the lake.")
        return
    try:
        file, expected = lake.open(table, name), schemas.TABLES[table]
        if not all(field in list(file.schema_arrow) for field in expected):
            yield Breach(f"{key} doesn't have the columns of `{table}`.", _DELETE)
        elif read_bytes:
            for rows in file.iter_batches(128):
                pairs = zip(rows["image_id"], rows["bytes"], strict=True) if table == "images" else ()
                if any(hashlib.sha256(data.as_buffer()).hexdigest() != image_id.as_py() for image_id, data in pairs):
                    yield Breach(f"{key} holds bytes that don't match their image_id.", _DELETE)
                    return
    except (SentibankError, pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The storage failed, which says nothing of the file.
            raise
        yield Breach(f"{key} is damaged.", _DELETE)


def _rows(lake: Lake, folders: dict[str, list[str]]) -> Iterator[Breach]:
    def rows(folder: str) -> str:
        return table_sql(lake, folder, schemas.TABLES[folder.partition("/")[0]], folders.get(folder, []))

    forgotten = tombstones.everything_forgotten(lake)
    with open_connection(lake, "2GB") as connection:
        connection.register("forgotten", pa.table({"image_id": pa.array(list(forgotten.image_ids), pa.string())}))

        def check(sql: str, what: str, mend: str) -> Iterator[Breach]:
            ((count, example),) = connection.sql(
                f"SELECT count(*), min(example) FROM ({sql}) found(example)"
            ).fetchall()
            if count:
                yield Breach(f"{count:,} {what}, such as {example}.", mend)

        for folder in folders:
            key = _KEYS.get(table := folder.partition("/")[0], "image_id")
            repeated = f"SELECT {key} FROM {rows(folder)} GROUP BY ALL HAVING count(*) > 1"
            files = f"""SELECT string_agg({NAME_OF_FILE}, ' and ' ORDER BY filename)
                FROM {rows(folder)} SEMI JOIN ({repeated}) USING ({key}) GROUP BY {key}"""
            yield from check(
                files,
                f"rows stand twice in the files of {folder}",
                f"Delete the file that is a copy, or both and {_RUN_AGAIN}.",
            )
            if table != "inputs":
                kept = f"SELECT image_id FROM {rows(folder)} SEMI JOIN forgotten USING (image_id)"
                yield from check(
                    kept, f"forgotten images are still in {folder}", "Run `sentibank forget --image-id` on them."
                )
        photos, images, groups = rows("photos"), rows("images"), rows("groups")
        yield from check(
            f"SELECT list FROM {rows('inputs')} ANTI JOIN {photos} p USING (source)",
            "input rows have no status, in lists",
            "Ingest those lists again.",
        )
        unknown = f"SELECT source FROM {photos} WHERE status IS NULL OR status NOT IN {schemas.STATUSES}"
        yield from check(unknown, "photos have no known status", f"Delete their file in photos/, then {_RUN_AGAIN}.")
        lost = f"SELECT source FROM {photos} ANTI JOIN {images} i USING (image_id) WHERE status = 'ok'"
        yield from check(lost, "photos are `ok` and their image is not stored", "Ingest their lists again.")
        leaderless = f"SELECT group_id FROM {groups} EXCEPT SELECT image_id FROM {groups} WHERE image_id = group_id"
        yield from check(leaderless, "groups lack their first member", f"Delete all of groups/, then {_RUN_AGAIN}.")
    if next(lake.store.walk(tombstones.PENDING), None) and not lease.holder(lake.store):
        yield Breach("A removal was cut short.", "Run any command that writes; it finishes the removal first.")


def _alignment(lake: Lake, folders: dict[str, list[str]]) -> Iterator[Breach]:
    """A derived file holds the images of the shard that it is named after."""

    def fingerprint(ids: list[str]) -> str:
        return schemas.file_name(image_id for image_id in ids if image_id not in aside)

    aside = set_aside_images(lake)
    shards = {name: fingerprint(rows["image_id"].to_pylist()) for name, rows in lake.scan("images", ["image_id"])}
    for table, name in superseded.orphans(lake):
        yield Breach(f"{table}/{name}.parquet has no shard in images/.", "Ingest its lists again, or delete it.")
    for folder in folders:
        if folder.startswith(("features/", "scores/", "predictions/")):
            for name, rows in lake.scan(folder, ["image_id"]):
                if name in shards and shards[name] != fingerprint(rows["image_id"].to_pylist()):
                    yield Breach(f"{folder}/{name}.parquet doesn't hold the images of its shard.", _DELETE)
        if folder.startswith("scores/"):
            features = folder.replace("scores", "features", 1)
            for name in sorted(set(lake.names(folder)) - set(lake.names(features))):
                yield Breach(
                    f"{folder}/{name}.parquet has no file in {features}.", "Run `sentibank score` with that model."
                )


def _models(lake: Lake, folders: dict[str, list[str]]) -> Iterator[Breach]:
    stored = {record["id"] for record in registry.stored(lake)}
    used = {folder.split("/")[1].removeprefix("model=") for folder in folders if "/model=" in folder}
    restore = "Restore its folder, or delete it and its tables and pick another with `sentibank models use`."
    for model_id in sorted(used.union(filter(None, [lake.current_model])) - stored):
        yield Breach(f"Model {model_id} is in use and models/ doesn't hold it.", restore)
    for model_id in sorted(stored):
        try:
            model = registry.load(lake, model_id)
            whole = Model(model.name, model.backbone, model.head).id == model_id
        except (FileNotFoundError, json.JSONDecodeError, SentibankError):
            whole = False
        if not whole:
            yield Breach(f"The files of model {model_id} don't match its id.", restore)
    for entry in lake.store.walk("models"):
        if not entry.key.endswith((".json", ".safetensors")):
            yield Breach(f"{entry.key} is neither JSON nor safetensors.", "Move it out of the lake.")
