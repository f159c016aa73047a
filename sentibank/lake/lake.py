"""A lake: Parquet tables in a folder or under an S3 prefix. Every table is a folder of whole, named files."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from sentibank.errors import SentibankError, UsageError
from sentibank.lake.lease import check_held
from sentibank.prefetch import prefetched
from sentibank.storage import is_s3, open_store

if TYPE_CHECKING:
    import duckdb

Location = str | os.PathLike[str]

FORMAT_VERSION = 1
MANIFEST = "lake.json"
_DENSE_COLUMNS = {"bytes", "anp", "embedding"}
IMAGES_PER_ROW_GROUP = 64


class Lake:
    """Read access, which is safe at any moment."""

    def __init__(self, location: Location) -> None:
        self.store = open_store(os.fspath(location))
        self.url = self.store.url
        if (version := self._manifest()["format_version"]) > FORMAT_VERSION:
            raise SentibankError(
                f"{self.url} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade deepsentibank."
            )

    def _manifest(self) -> dict[str, Any]:
        try:
            content = self.store.read(MANIFEST)
        except (FileNotFoundError, NotADirectoryError) as error:
            cause = " (no such bucket)" * (error.strerror == "No such bucket")
            raise UsageError(
                f"There is no lake at {self.url}{cause}. Check --lake, or make one with `sentibank run`."
            ) from None
        try:
            return json.loads(content)
        except ValueError:
            raise SentibankError(
                f'{self.url}/{MANIFEST} is damaged. Write {{"format_version": 1}} in it, then `sentibank models use`.'
            ) from None

    @property
    def current_model(self) -> str | None:
        return self._manifest().get("current_model")

    def keys(self, table: str) -> list[str]:
        """The Parquet files of a table, those in its partitions too."""
        return [entry.key for entry in self.store.walk(table) if entry.key.endswith(".parquet")]

    def names(self, table: str) -> list[str]:
        """The same without folder or ending. Tables derived from `images` use its shards' names."""
        return [key[len(table) + 1 :].removesuffix(".parquet") for key in self.keys(table)]

    def has(self, table: str, name: str) -> bool:
        return self.store.stat(f"{table}/{name}.parquet") is not None

    def open(self, table: str, name: str) -> pq.ParquetFile:
        key = f"{table}/{name}.parquet"
        try:
            return pq.ParquetFile(self.store.arrow_file(key), pre_buffer=is_s3(self.url))
        except pa.ArrowInvalid:
            raise SentibankError(f"{self.url}/{key} is damaged. Run `sentibank verify`.") from None

    def read(self, table: str, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.open(table, name).read(columns, use_threads=False)

    def count(self, table: str, names: Sequence[str] | None = None) -> int:
        """Rows, from the footers alone."""
        with ThreadPoolExecutor(16) as pool:
            files = self.names(table) if names is None else names
            return sum(pool.map(lambda name: self.open(table, name).metadata.num_rows, files))

    def scan(
        self, table: str, columns: Sequence[str] | None = None, names: Sequence[str] | None = None
    ) -> Iterator[tuple[str, pa.Table]]:
        """Each file's name and rows, in order. A few files are read ahead, so memory doesn't follow the table."""
        readers = 16 if is_s3(self.url) else 2
        files = self.names(table) if names is None else names
        with ThreadPoolExecutor(readers) as pool:
            yield from prefetched(pool, lambda name: (name, self.read(table, name, columns)), files, readers)

    def connect(self, model: str | None = None) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection with a view for every table, for the current model or the named one."""
        from sentibank.lake.views import connect  # GPU hosts may have no DuckDB.

        return connect(self, model)

    def query(self, sql: str, model: str | None = None) -> pa.Table:
        from sentibank.lake.duck import relation, sql_errors

        with sql_errors(), self.connect(model) as connection:
            return relation(connection, sql).to_arrow_table()


def open_lake(location: Lake | Location) -> Lake:
    """A lake to read: `query(sql)` gives an Arrow table, and `connect()` a DuckDB connection."""
    return location if isinstance(location, Lake) else Lake(location)


class LakeWriter(Lake):
    """Write access under a lease, from `sentibank.lake.writing`. Workers get a copy, and the same checks."""

    def __init__(self, location: str, token: str) -> None:
        super().__init__(location)
        self.token = token

    def check_lease(self) -> None:
        check_held(self.store, self.token)

    def put(self, key: str, content: bytes) -> None:
        with self.store.publish(key, self.check_lease) as stream:
            stream.write(content)

    def delete(self, key: str) -> None:
        self.check_lease()
        self.store.delete(key)

    @contextmanager
    def stream(self, table: str, name: str, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
        """Write a file piece by piece. It appears, or replaces its namesake, when the block ends well."""
        dense = table != "inputs" and not _DENSE_COLUMNS.isdisjoint(schema.names)
        options: dict[str, Any] = (
            {"compression": "none", "use_dictionary": False, "write_statistics": ["image_id"]} if dense else {}
        )
        if table == "images":
            options["write_batch_size"] = 4  # A page holds at least this many rows.
        with (
            self.store.publish(f"{table}/{name}.parquet", self.check_lease) as sink,
            pq.ParquetWriter(sink, schema, **options) as writer,
        ):
            yield writer

    def write(self, table: str, name: str, rows: pa.Table) -> None:
        with self.stream(table, name, rows.schema) as writer:
            writer.write_table(rows, IMAGES_PER_ROW_GROUP if table == "images" else None)

    def set_current_model(self, model_id: str) -> None:
        self.put(MANIFEST, json.dumps(self._manifest() | {"current_model": model_id}, indent=2).encode())
