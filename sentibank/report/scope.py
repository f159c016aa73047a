"""The rows that a report covers, read from the lake once, and what a section makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from sentibank.errors import UsageError
from sentibank.lake.duck import condition, identifier
from sentibank.lake.lake import Lake
from sentibank.lake.views import column_to_group_by
from sentibank.models.model import Model
from sentibank.report.buckets import Buckets, make_buckets
from sentibank.report.settings import ReportSettings

LEADING_ANPS = 3
"""An image counts for this many of its likeliest pairs."""

_MEMORY_LIMIT = "768MB"


@dataclass(frozen=True)
class Scope:
    """Its connection has the lake's views, and three more.

    - `covered`: the rows of `results` that meet `--where`, with `kin`, which is equal for near-duplicates.
    - `scored`: those of them that have a score, with `bucket`, their position in `buckets`.
    - `mentions`: one row for each of their leading pairs, as `anp` and `probability`.
    """

    lake: Lake
    model: Model
    settings: ReportSettings
    connection: duckdb.DuckDBPyConnection
    buckets: Sequence[str]
    """The rows of the comparison; none without `--by`."""

    def rows(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        return self.connection.sql(sql, params=parameters).to_arrow_table().to_pylist()


@dataclass(frozen=True)
class Section:
    name: str
    """Its anchor, and its template in `templates/sections/`."""
    label: str
    """Its entry in the page's menu."""
    values: dict[str, Any]
    image_ids: Sequence[str] = ()
    """The images that its template will find in `photos`."""


def open_scope(lake: Lake, model: Model, settings: ReportSettings, connection: duckdb.DuckDBPyConnection) -> Scope:
    by = identifier(column_to_group_by(connection, settings.by)) if settings.by else "NULL"
    connection.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'; SET preserve_insertion_order = false")
    connection.execute(
        f"""CREATE TEMP TABLE covered AS SELECT r.*, hash(coalesce(group_id, r.image_id)) AS kin FROM (
            SELECT status, reason, image_id, sentiment, polarity, emotion, coalesce({by}::VARCHAR, '') AS compared,
                top_anps[:{LEADING_ANPS}] AS anps, top_probs[:{LEADING_ANPS}] AS probabilities
            FROM results WHERE {condition(settings.where)}
        ) r LEFT JOIN groups USING (image_id)"""
    )
    counts = dict(
        connection.sql("SELECT compared, count(*) FROM covered WHERE sentiment NOTNULL GROUP BY 1").fetchall()
    )
    if not counts:
        raise UsageError(
            "No scored image meets --where." if settings.where else "No list in the lake has a scored image yet."
        )
    buckets = make_buckets(counts, settings.by, settings) if settings.by else Buckets([], {"": 0})
    connection.register(
        "buckets", pa.table([list(buckets.of_text), list(buckets.of_text.values())], ["compared", "bucket"])
    )
    connection.execute(
        """CREATE TEMP VIEW scored AS FROM covered JOIN buckets USING (compared) WHERE sentiment NOTNULL;
        CREATE TEMP VIEW mentions AS
        SELECT image_id, kin, bucket, emotion, polarity, unnest(anps) AS anp, unnest(probabilities) AS probability
        FROM scored"""
    )
    return Scope(lake, model, settings, connection, buckets.names)
