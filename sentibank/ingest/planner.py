"""What is missing: the sources that were asked for, less what the lake has. DuckDB works it out beyond memory."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import duckdb
import numpy as np

from sentibank.download.urls import FLICKR_PHOTO
from sentibank.ingest.claims import digests
from sentibank.ingest.plan import Plan, write_plan
from sentibank.ingest.settings import IngestSettings
from sentibank.ingest.staging import BARRED, COUNTED, STAMP
from sentibank.lake import schemas
from sentibank.lake.duck import NAME_OF_FILE, identifier, literal, open_connection, path_literal, sql_errors, table_sql
from sentibank.lake.groups import grouped_shards
from sentibank.lake.lake import Lake

_MEMORY_LIMIT = "1GB"
_OWN_BATCHES_FROM = 32
"""A host with this many sources gets batches of its own, so that it can't hold up the others."""

_MACROS = f"""
CREATE MACRO photo_key(source) AS CASE WHEN source ILIKE '%flickr.com/%'
    THEN coalesce('flickr:' || nullif(regexp_extract(source, {literal(FLICKR_PHOTO)}, 1), ''), source) ELSE source END;
CREATE MACRO size_rank(source) AS coalesce(nullif(strpos(
    'zcbwnhkomtqs', nullif(regexp_extract(source, {literal(FLICKR_PHOTO)}, 2), '')), 0), 0);
"""

_IN_ORDER = f"""
SELECT * EXCLUDE (host), if(file IS NULL AND busy, host, '') AS lane, coalesce(file, key) AS unit
FROM work JOIN (SELECT host, count(*) >= {_OWN_BATCHES_FROM} AS busy FROM work GROUP BY host) USING (host)
WHERE status = 'ok' OR NOT getvariable('only_lost')
ORDER BY lane, file, hash(key), key, if(key <> source, size_rank(source), 0)
"""
"""Rows to redo, file by file; new rows host by host, with one photo's URLs side by side and thumbnails last."""


class Planner:
    def __init__(self, lake: Lake, staged: Sequence[Path], settings: IngestSettings, scratch: Path) -> None:
        self._lake, self._settings, self._scratch = lake, settings, scratch
        self._staged = f"read_parquet([{', '.join(path_literal(str(path)) for path in staged)}], union_by_name = true)"

    def plan(self, fanout: int, only_lost: bool = False) -> Plan:
        """`only_lost` keeps to photos that are `ok` and whose image is not stored."""
        with sql_errors(), self._connect() as connection:
            variables = {"limits": self._settings.limits, "give_up_after": self._settings.give_up_after}
            for name, value in (variables | {"now": schemas.now(), "only_lost": only_lost}).items():
                connection.execute(f"SET VARIABLE {name} = ?", [value])
            self._offer_tables(connection)
            connection.execute(files(__package__).joinpath("missing.sql").read_text())
            ((to_fetch,),) = connection.sql('SELECT count(*) FROM work WHERE "fetch"').fetchall()
            ids = connection.sql("FROM stored").to_arrow_reader(1 << 16) if to_fetch else ()
            stored = np.concatenate([digests([]), *(digests(part[0].to_pylist()) for part in ids)])
            return write_plan(self._scratch, connection.sql(_IN_ORDER).to_arrow_reader(8192), to_fetch, fanout, stored)

    def outcome(self) -> tuple[Counter[str], list[tuple[str, str, int]]]:
        """The staged rows that have a photo, by status, and the commonest failures with their reasons."""
        with sql_errors(), self._connect() as connection:
            connection.execute(
                "CREATE TEMP TABLE outcome AS SELECT status, reason, count(*) AS n, min(source) AS example "
                f"FROM (SELECT source FROM {self._staged} WHERE {identifier(COUNTED)}) "
                "JOIN known USING (source) GROUP BY ALL"
            )
            statuses = connection.sql("SELECT status, sum(n) FROM outcome GROUP BY ALL").fetchall()
            failures = connection.sql(  # Only a path is shown: a URL may hold a password or a signature.
                "SELECT status, reason || if(example LIKE '/%' AND status <> 'forgotten', ', as for ' || example, ''), "
                "n FROM outcome WHERE status <> 'ok' ORDER BY n DESC, reason LIMIT 5"
            ).fetchall()
        return Counter(dict(statuses)), failures

    def _connect(self) -> duckdb.DuckDBPyConnection:
        connection = open_connection(self._lake, _MEMORY_LIMIT)
        connection.execute("SET preserve_insertion_order = false;" + _MACROS)
        connection.execute(
            f"CREATE VIEW known AS SELECT {', '.join(schemas.PHOTOS.names)}, photo_key(source) AS key, "
            f"{NAME_OF_FILE} AS file FROM {table_sql(self._lake, 'photos', schemas.PHOTOS)}"
        )
        return connection

    def _offer_tables(self, connection: duckdb.DuckDBPyConnection) -> None:
        def columns(rows: str, names: Sequence[str]) -> list[str]:
            """Each name, or a null where no list has such a column."""
            present = {name.lower() for name in connection.sql(f"FROM {rows}").columns}
            return [name if name in present else "NULL::VARCHAR" for name in names]

        names = schemas.DETAILS.names
        details = (
            f"if(source <> '', {column}, NULL) AS {name}"
            for column, name in zip(columns(self._staged, names), names, strict=True)
        )
        # `groups` has the ids of most shards in a few files, which spares a request for each row group of `images`.
        # Once a shard has been lost, it no longer says what is stored.
        grouped, shards = grouped_shards(self._lake), set(self._lake.names("images"))
        trusted = grouped <= shards
        groups = table_sql(self._lake, "groups", schemas.GROUPS, None if trusted else [])
        others = [f"images/{shard}.parquet" for shard in (shards - grouped if trusted else shards)]
        lists = table_sql(self._lake, "inputs", schemas.INPUTS)
        connection.execute(
            f"""CREATE VIEW asked AS SELECT source, {identifier(STAMP)} AS stamp, {identifier(BARRED)} AS barred,
                {", ".join(details)} FROM {self._staged};
            CREATE VIEW listed AS SELECT source, concat_ws(',', {", ".join(columns(lists, ("anp", "pair")))}) AS anps
                FROM {lists};
            CREATE TEMP TABLE stored AS
                SELECT image_id FROM {groups}
                UNION SELECT image_id FROM {table_sql(self._lake, "images", schemas.IMAGES, others)}"""
        )
