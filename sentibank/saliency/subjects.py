"""The study's input, one row per image, from the lake's tables. No image is read."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.errors import UsageError
from sentibank.fitting import heads
from sentibank.lake import schemas
from sentibank.lake.duck import identifier, sql_errors, table_sql
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.lake.views import column_to_group_by
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.saliency import study

GROUP = "--by"
"""The grouping column, named as an error should speak of it."""

_GAPS = """SELECT image_id, abs(scores.p_positive - regions.p_positive) AS gap, (x1 - x0) * (y1 - y0) AS area
    FROM regions JOIN scores USING (image_id)"""


def check(lake: Lake, model: Model, head: str | None, by: str | None) -> None:
    """Tell a mistake before the long search for boxes."""
    if not lake.names("images"):
        raise UsageError(f"{lake.url} has no images yet. Add some with `sentibank run`.")
    if head:
        fitted = heads.load(lake, head)
        if len(fitted.classes) != 2:
            raise UsageError(f"Head {head!r} has no positive class. Fit one on a column of two classes.")
        if registry.load(lake, fitted.model_id).backbone != model.backbone:
            raise UsageError(f"Head {head!r} was fitted on another backbone's features. Add --model {fitted.model_id}.")
    if by:
        with lake.connect() as connection:
            column = connection.sql(f"SELECT {identifier(column_to_group_by(connection, by))} FROM results")
            if str(column.types[0]).endswith("[]"):
                raise UsageError(f"Can't group by {by!r}: it holds several values per image.")
            if len(column.distinct()) > study.MAX_GROUPS:
                raise UsageError(f"{by!r} has over {study.MAX_GROUPS} different values. Group by another column.")


def subjects(
    lake: Lake, connection: duckdb.DuckDBPyConnection, model: Model, head: str | None = None, by: str | None = None
) -> pa.Table:
    """Every image that has been searched for boxes. With `by`, it stands once for each value that its rows give it."""
    if head:
        connection.register("head_gaps", _head_gaps(lake, model, head))
    searched = [
        f"{schemas.of_model('scores', model.id)}/{name}.parquet"
        for name in lake.names(schemas.of_model("regions", model.id))
    ]
    column = by and f"{identifier(column_to_group_by(connection, by))} AS {identifier(GROUP)}"
    groups = by and f"JOIN (SELECT DISTINCT image_id, {column} FROM results) USING (image_id)"
    return connection.sql(
        f"""SELECT image_id, sar, coalesce(n_boxes, 0) AS n_boxes, box_area, p_open, p_natural, p_indoor, p_face
            {f", {identifier(GROUP)}" if by else ""}
        FROM {table_sql(lake, "scores", schemas.SCORES, searched)} {groups or ""}
        LEFT JOIN (
            SELECT image_id, min(gap) AS sar, count(*) AS n_boxes, arg_min(area, gap) AS box_area
            FROM ({"FROM head_gaps" if head else _GAPS}) GROUP BY image_id
        ) USING (image_id)"""
    ).to_arrow_table()


def tables(images: pa.Table) -> dict[str, pa.Table]:
    """The whole study, by the name of each table's file."""
    by = GROUP if GROUP in images.column_names else None
    parts = (study.object_counts, study.attribute_shares, study.agreement, study.discrimination, study.combinations)
    return {part.__name__: part(images, by) for part in parts}


def publish_study(lake: LakeWriter, model: Model, head: str | None, by: str | None) -> tuple[str, dict[str, pa.Table]]:
    """Write the study's tables, and give their folder with them."""
    with sql_errors(), lake.connect(model.id) as connection:
        found = tables(subjects(lake, connection, model, head, by))
    folder = schemas.of_model(schemas.STUDIES, model.id) + (f"/head_{head}" if head else "")
    folder += "/by_" + re.sub(r"\W", "_", by.lower()) if by else ""
    for name, table in found.items():
        lake.write(folder, name, table)
    return folder, found


def _head_gaps(lake: Lake, model: Model, name: str) -> pa.Table:
    """`_GAPS` with a fitted head's probability in place of `p_positive`, from stored embeddings."""
    head = heads.load(lake, name)
    fitted_on = registry.load(lake, head.model_id)
    parts = [pa.table({"image_id": pa.array([], pa.string()), "gap": np.empty(0), "area": np.empty(0, np.float32)})]
    for shard, boxes in lake.scan(schemas.of_model("regions", model.id)):
        if len(boxes):
            wholes = lake.read(schemas.of_model("features", model.id), shard, ["image_id", "embedding"])
            wholes = wholes.take(pc.index_in(boxes["image_id"], wholes["image_id"].combine_chunks()))
            whole, part = (
                head.predict(fitted_on, schemas.to_matrix(rows["embedding"]))[:, 1] for rows in (wholes, boxes)
            )
            x0, y0, x1, y1 = (boxes[corner].to_numpy() for corner in ("x0", "y0", "x1", "y1"))
            parts.append(
                pa.table([boxes["image_id"], np.abs(whole - part), (x1 - x0) * (y1 - y0)], schema=parts[0].schema)
            )
    return pa.concat_tables(parts)
