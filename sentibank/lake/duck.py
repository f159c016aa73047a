"""DuckDB over a lake's files. It reads S3 through the lake's own store, so it downloads no extension."""

import glob
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from sentibank.errors import SentibankError, UsageError
from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from sentibank.storage import Store, is_s3

BATCH_ROWS = 2048
_S3_PROTOCOL = "lake"
_S3_THREADS = 16


def open_connection(lake: Lake, memory_limit: str | None = None) -> duckdb.DuckDBPyConnection:
    spill = f"{tempfile.gettempdir()}/sentibank-{uuid.uuid4().hex}"
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
    connection = duckdb.connect(config=config | ({"memory_limit": memory_limit} if memory_limit else {}))
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    if is_s3(lake.url):
        connection.register_filesystem(_filesystem(lake.store))
        if not memory_limit:
            connection.execute(f"SET threads = greatest({_S3_THREADS}, current_setting('threads'))")
    return connection


def relation(connection: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyRelation:
    """The rows of a user's SQL, not yet read."""
    if (result := connection.sql(sql)) is None:
        raise UsageError("The SQL gives no rows to show. Try: FROM results LIMIT 5")
    return result


def stream(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.RecordBatchReader:
    """The result of a user's SQL, a batch at a time."""
    return relation(connection, sql).to_arrow_reader(BATCH_ROWS)


@contextmanager
def sql_errors() -> Iterator[None]:
    """Tell a mistake in a user's SQL as a wrong call, and a failure to read the lake as a failed run."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
        message = " ".join(re.split(r"\n\nLINE|You might need to add|Candidate functions", str(error))[0].split())
        hint = " A list's own columns are text: cast one as in likes::DOUBLE." * ("VARCHAR" in message)
        raise UsageError(message + hint) from None
    except duckdb.Error as error:
        raise SentibankError(str(error).partition("\n")[0]) from None


def condition(where: str | None) -> str:
    """A user's `--where`, ready to stand beside other conditions even if it ends in a comment."""
    if not where or not where.strip():
        return "true"
    try:
        duckdb.extract_statements(f"SELECT 1 WHERE {where}")
    except duckdb.ParserException as error:
        raise UsageError(f"--where is not a SQL condition ({str(error).splitlines()[0]}).") from None
    return f"({where}\n)"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: str) -> str:
    """DuckDB takes every path as a glob."""
    return literal(glob.escape(path))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_sql(lake: Lake, table: str, schema: pa.Schema, keys: Sequence[str] | None = None) -> str:
    """SQL for a table's rows as they are now. It also offers `filename`; with no file yet, it has no rows."""
    keys = lake.keys(table) if keys is None else keys
    if not keys:
        columns = (f"NULL::{_sql_type(field.type)} AS {identifier(field.name)}" for field in schema)
        return f"(SELECT *, '' AS filename FROM (SELECT {', '.join(columns)}) WHERE false)"
    root = f"{_S3_PROTOCOL}:/" if is_s3(lake.url) else lake.url
    paths = ", ".join(path_literal(f"{root}/{key}") for key in keys)
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {table == 'inputs'})"


def _sql_type(kind: pa.DataType) -> str:
    """Asking DuckDB would import pandas, which is a fifth of a small query's time."""
    names = {"large_binary": "BLOB", "timestamp[ms, tz=UTC]": "TIMESTAMPTZ"}
    return f"{_sql_type(kind.value_type)}[]" if pa.types.is_list(kind) else names.get(str(kind), str(kind))


NAME_OF_FILE = "parse_filename(filename, true)"
"""SQL for the name of the file that a row of `table_sql` stands in."""


def _filesystem(store: Store) -> Any:
    from fsspec import AbstractFileSystem

    class StoreFileSystem(AbstractFileSystem):
        protocol, cachable = _S3_PROTOCOL, False

        def _open(self, path: str, *args: Any, **options: Any) -> Any:
            return store.arrow_file(path)

        def info(self, path: str, **options: Any) -> dict[str, Any]:
            if (entry := store.stat(self._strip_protocol(path))) is None:
                raise FileNotFoundError(path)
            return {"name": path, "size": entry.size, "type": "file"}

        def glob(self, path: str, *args: Any, **options: Any) -> list[str]:
            return [self._strip_protocol(path)]

        def modified(self, path: str) -> Any:
            return schemas.now()

    return StoreFileSystem()
