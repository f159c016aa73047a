"""The names that `sentibank query` offers: every table, `anps`, `runs`, and `results`, which joins them."""

import duckdb

from sentibank.errors import UsageError
from sentibank.fitting import heads
from sentibank.lake import inputs, schemas
from sentibank.lake.duck import identifier, literal, open_connection, table_sql
from sentibank.lake.lake import Lake
from sentibank.models import registry

_ANPS = """CREATE TABLE anps AS SELECT generate_subscripts(pairs, 1)::INT AS index, unnest(pairs, recursive := true)
    FROM (SELECT from_json(?::JSON->'anps', '[{"name": "VARCHAR", "adjective": "VARCHAR", "noun": "VARCHAR",
        "sentiment": "DOUBLE", "derived": "BOOLEAN"}]') AS pairs)"""
_SAR = """SELECT image_id, min(abs(scores.p_positive - regions.p_positive)) AS sar
    FROM regions JOIN scores USING (image_id) GROUP BY image_id"""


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
        "regions": (schemas.of_model("regions", model_id), schemas.REGIONS),
        "splits": ("splits", schemas.SPLITS),
        "runs": ("runs", schemas.RUNS),
    }
    for name, (table, schema) in tables.items():
        columns = "image_id, group_id" if name == "groups" else ", ".join(map(identifier, schema.names))
        keys = lake.keys(table)
        select = "*" if name == "inputs" and keys else columns
        connection.execute(f"CREATE VIEW {name} AS SELECT {select} FROM {table_sql(lake, table, schema, keys)}")
    connection.execute(_ANPS, [registry.head_json(lake, model_id) if model_id else "{}"])
    _create_results(connection, *_create_predictions(connection, lake))
    return connection


def _create_predictions(connection: duckdb.DuckDBPyConnection, lake: Lake) -> tuple[dict[str, str], list[str]]:
    """The view of all heads' rows. Returns their columns in `results`, and the joins that those need."""
    columns, joins, listed = {}, [], ", ".join(map(identifier, schemas.PREDICTIONS.names))
    parts = [f"SELECT '' AS head, {listed} FROM {table_sql(lake, '', schemas.PREDICTIONS, [])}"]
    for number, head in enumerate(heads.stored(lake)):
        rows, alias = table_sql(lake, schemas.of_head(head.name), schemas.PREDICTIONS), f"head_{number}"
        parts.append(f"SELECT {literal(head.name)}, {listed} FROM {rows}")
        joins.append(f"{rows} {alias} ON {alias}.image_id = photos.image_id")
        columns[f"{head.name}_prediction"] = f"{alias}.label" if head.classes else f"{alias}.value"
        if head.classes:
            columns[f"{head.name}_confidence"] = f"{alias}.confidence"
        if len(head.classes) == 2:
            columns[f"{head.name}_probability"] = f"{alias}.value"
    connection.execute(f"CREATE VIEW predictions AS {' UNION ALL '.join(parts)}")
    return columns, joins


def _create_results(connection: duckdb.DuckDBPyConnection, predicted: dict[str, str], head_joins: list[str]) -> None:
    ours = {name: f"photos.{name}" for name in ("status", "reason", "image_id")}
    ours |= {name: f"scores.{name}" for name in schemas.SCORES.names[1:]} | predicted
    joins = ["photos ON photos.source = inputs.source", "scores ON scores.image_id = photos.image_id", *head_joins]
    ours["sar"] = "least.sar"
    joins.append(f"({_SAR}) least ON least.image_id = photos.image_id")
    theirs = connection.table("inputs").columns
    shown = inputs.without_clashes(theirs, ours)
    columns = [f"inputs.{identifier(old)} AS {identifier(new)}" for old, new in zip(theirs, shown, strict=True)]
    columns += [f"{sql} AS {identifier(name)}" for name, sql in ours.items()]
    connection.execute(
        f"CREATE VIEW results AS SELECT {', '.join(columns)} FROM inputs LEFT JOIN {' LEFT JOIN '.join(joins)} "
        "ORDER BY inputs.list, inputs.row"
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


def column_to_group_by(connection: duckdb.DuckDBPyConnection, name: str) -> str:
    """The user's column, or if they have none of that name, ours: `scene`, say, or a head's prediction."""
    try:
        return user_column(connection, name)
    except UsageError:
        if name.lower() in map(str.lower, connection.table("results").columns):
            return name
        raise
