"""Prints Athena's table definitions for a lake, from the schemas: python infra/aws/athena.py s3://bucket/lake"""

import sys

import pyarrow as pa

from sentibank.lake import schemas

_TYPES = {"string": "string", "int32": "int", "int64": "bigint", "float": "float", "double": "double"}
_TYPES |= {"bool": "boolean", "large_binary": "binary", "timestamp[ms, tz=UTC]": "timestamp"}
_PARTITIONS = {"features": "model", "scores": "model", "regions": "model", "predictions": "head"}


def athena_type(kind: pa.DataType) -> str:
    return f"array<{athena_type(kind.value_type)}>" if pa.types.is_list(kind) else _TYPES[str(kind)]


def definition(lake: str, table: str, schema: pa.Schema) -> str:
    """A partition is projected from the query's own WHERE, so a new model needs no registering."""
    columns = ",\n".join(f"  `{field.name}` {athena_type(field.type)}" for field in schema)
    location = f"{lake.rstrip('/')}/{table}/".replace("'", "\\'")
    lines = [
        f"CREATE EXTERNAL TABLE IF NOT EXISTS `{table}` (\n{columns}\n)",
        "STORED AS PARQUET",
        f"LOCATION '{location}'",
    ]
    if key := _PARTITIONS.get(table):
        lines.insert(1, f"PARTITIONED BY (`{key}` string)")
        lines.append(f"TBLPROPERTIES ('projection.enabled' = 'true', 'projection.{key}.type' = 'injected')")
    return "\n".join(lines) + ";\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(*(definition(sys.argv[1], *item) for item in (schemas.TABLES | {"runs": schemas.RUNS}).items()), sep="\n")
