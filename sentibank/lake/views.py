"""The names that `sentibank query` offers: every table, `anps`, `runs`, and `results`, which joins them."""

import duckdb
import pyarrow as pa

from sentibank.errors import UsageError
from sentibank.lake import inputs, schemas
from sentibank.lake.duck import identifier, open_connection, table_sql
from sentibank.lake.lake import Lake
from sentibank.models import registry

_ANPS = pa.schema({"index": pa.int32()} | dict.fromkeys(("name", "adjective", "noun"), pa.string()))
_ANPS = _ANPS.append(pa.field("sentiment", pa.float64())).append(pa.field("derived", pa.bool_()))


def connect(lake: Lake, model: str | None = None) -> duckdb.DuckDBPyConnection:
    connection = open_connection(lake)
    model_id = registry.find_id(lake, model)
    tables = {
        "inputs": ("inputs", schemas.INPUTS),
        "photos": ("photos", schemas.PHOTOS),
        "images": ("images", schemas.IMAGES),
        "groups": ("groups", schemas.GROUPS),
        "features": (schemas.of_model("features", model_id), schemas.FEATURES),
        "scores": (schemas.of_model("scores", model_id), schemas.SCORES),
        "runs": ("runs", schemas.RUNS),
    }
    for name, (table, schema) in tables.items():
        columns = "image_id, group_id" if name == "groups" else ", ".join(map(identifier, schema.names))
        keys = lake.keys(table)
        select = "*" if name == "inputs" and keys else columns
        connection.execute(f"CREATE VIEW {name} AS SELECT {select} FROM {table_sql(lake, table, schema, keys)}")
    anps = registry.load(lake, model_id).head.anps if model_id else ()
    rows = [anp.model_dump() | {"index": index} for index, anp in enumerate(anps, 1)]
    connection.register("anps", pa.Table.from_pylist(rows, _ANPS))
    _create_results(connection)
    return connection


def _create_results(connection: duckdb.DuckDBPyConnection) -> None:
    ours = {name: f"photos.{name}" for name in ("status", "reason", "image_id")}
    ours |= {name: f"scores.{name}" for name in schemas.SCORES.names[1:]}
    joins = ["photos ON photos.source = inputs.source", "scores ON scores.image_id = photos.image_id"]
    theirs = connection.table("inputs").columns
    shown = inputs.without_clashes(theirs, ours)
    columns = [f"inputs.{identifier(old)} AS {identifier(new)}" for old, new in zip(theirs, shown, strict=True)]
    columns += [f"{sql} AS {identifier(name)}" for name, sql in ours.items()]
    connection.execute(
        f"CREATE VIEW results AS SELECT {', '.join(columns)} FROM inputs LEFT JOIN {' LEFT JOIN '.join(joins)}"
    )


def user_column(connection: duckdb.DuckDBPyConnection, name: str) -> str:
    """What `results` calls the user's column `name`, which may be typed in any case."""
    theirs = connection.table("inputs").columns
    shown = dict(zip((column.lower() for column in theirs), connection.table("results").columns, strict=False))
    wanted = name.strip().lower()
    if wanted in schemas.INPUTS.names and f"input_{wanted}" in shown:
        wanted = f"input_{wanted}"
    if wanted in shown:
        return shown[wanted]
    if found := [column for column in shown.values() if column.lower() == wanted]:
        return found[0]
    raise UsageError(f"No list in the lake has a column {name!r}. They have: {', '.join(theirs[3:]) or 'none'}.")
