"""The best images of a ranking, one for each group of near-duplicates. DuckDB spills what doesn't fit its limit."""

from collections.abc import Iterable
from itertools import islice

import duckdb
import pyarrow as pa

from sentibank.lake import inputs
from sentibank.lake.duck import condition, identifier

MEMORY_LIMIT = "768MB"
_SHARDS_PER_INSERT = 64


def best_hits(
    connection: duckdb.DuckDBPyConnection, ranking: Iterable[pa.Table], limit: int, where: str | None = None
) -> pa.Table:
    """`rank`, `score`, `region`, and for each hit the first row of `results` that names it and meets `where`."""
    chosen = f"FROM results WHERE status = 'ok' AND {condition(where)}"
    theirs = connection.sql(chosen).columns  # A mistake in `where` shows before the lake is read.
    connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'")
    connection.execute("CREATE OR REPLACE TEMP TABLE ranked (image_id VARCHAR, score FLOAT, region FLOAT[])")
    shards = iter(ranking)
    while batch := list(islice(shards, _SHARDS_PER_INSERT)):
        connection.from_arrow(pa.concat_tables(batch)).insert_into("ranked")
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE hits AS
        SELECT unnest(best) FROM (
            SELECT max({{'score': score, 'image_id': image_id, 'region': region}}) AS best
            FROM ranked LEFT JOIN groups USING (image_id) WHERE image_id IN (SELECT image_id {chosen})
            GROUP BY coalesce(group_id, image_id) ORDER BY best DESC LIMIT {limit}
        )"""
    )
    shown = inputs.without_clashes(theirs, ("rank", "score", "region"))
    columns = ", ".join(f"r.{identifier(old)} AS {identifier(new)}" for old, new in zip(theirs, shown, strict=True))
    return connection.sql(
        f"""SELECT dense_rank() OVER (ORDER BY hits.score DESC, hits.image_id) AS rank, hits.score, hits.region,
            {columns}
        FROM hits JOIN ({chosen}) r USING (image_id)
        QUALIFY row_number() OVER (PARTITION BY hits.image_id ORDER BY r.list, r.row) = 1 ORDER BY rank"""
    ).to_arrow_table()
