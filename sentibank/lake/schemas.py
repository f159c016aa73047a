"""The tables' columns, in types that DuckDB, Polars, pandas, Spark and Athena all read."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

STATUSES = ("ok", "gone", "unreadable", "too_large", "refused", "retry", "forgotten")
EMOTIONS = ("amusement", "anger", "awe", "contentment", "disgust", "excitement", "fear", "sadness")

_TEXT, _FLOAT, _INT = pa.string(), pa.float32(), pa.int32()
_TEXTS, _VECTOR, _TIME = pa.list_(_TEXT), pa.list_(_FLOAT), pa.timestamp("ms", "UTC")

INPUTS = pa.schema({"list": _TEXT, "row": pa.int64(), "source": _TEXT})
"""The user's own columns follow, as text."""

DETAILS = pa.schema({"owner": _TEXT, "title": _TEXT, "tags": _TEXTS, "license": _TEXT, "page_url": _TEXT})
"""What a list's columns of the same names say about a photo."""

PHOTOS = pa.schema(
    {"source": _TEXT, "status": _TEXT, "reason": _TEXT, "image_id": _TEXT}
    | dict(zip(DETAILS.names, DETAILS.types, strict=True))
    | {"labels": _TEXTS, "found_labels": _TEXTS, "ingested_at": _TIME}
    | {"stamp": _TEXT, "limits": _TEXT, "tries": _INT, "earlier_ids": _TEXTS}
)

IMAGES = pa.schema(
    {"image_id": _TEXT, "bytes": pa.large_binary(), "format": _TEXT, "width": _INT, "height": _INT, "phash": _TEXT}
    | {"mode": _TEXT, "orientation": _INT}
)

GROUPS = pa.schema({"image_id": _TEXT, "group_id": _TEXT, "phash": _TEXT, "shard": _TEXT})

SPLITS = pa.schema({"image_id": _TEXT, "anp": _TEXT, "owner": _TEXT, "split": _TEXT})

FEATURES = pa.schema({"image_id": _TEXT, "anp": _VECTOR, "embedding": _VECTOR})

SCORES = pa.schema(
    {"image_id": _TEXT, "top_anps": _TEXTS, "top_probs": _VECTOR, "sentiment": _FLOAT, "p_positive": _FLOAT}
    | {"polarity": _TEXT, "emotion": _TEXT}
    | {f"p_{emotion}": _FLOAT for emotion in EMOTIONS}
    | {"scene": _TEXT, "p_indoor": _FLOAT, "p_natural": _FLOAT, "p_open": _FLOAT, "p_face": _FLOAT, "scored_at": _TIME}
)

REGIONS = pa.schema(
    {"image_id": _TEXT, "rank": _INT, "x0": _FLOAT, "y0": _FLOAT, "x1": _FLOAT, "y1": _FLOAT, "confidence": _FLOAT}
    | {"p_positive": _FLOAT, "top_anps": _TEXTS, "embedding": _VECTOR}
)

PREDICTIONS = pa.schema(
    {"image_id": _TEXT, "label": _TEXT, "confidence": _FLOAT, "value": _FLOAT, "classes": _TEXTS}
    | {"probabilities": _VECTOR, "fit_id": _TEXT, "predicted_at": _TIME}
)
"""`value` is the predicted number, or of two classes the probability of the second."""

RUNS = pa.schema(
    {"run_id": _TEXT, "command": _TEXT, "started_at": _TIME, "seconds": pa.float64(), "error": _TEXT}
    | {"settings": _TEXT, "versions": _TEXT, "model_id": _TEXT, "input_rows": pa.int64()}
    | {f"n_{status}": pa.int64() for status in STATUSES}
    | {"tried": pa.int64(), "failed": pa.int64(), "new_images": pa.int64(), "scored": pa.int64()}
    | {f"{stage}_seconds": pa.float64() for stage in ("ingest", "dedupe", "score", "saliency")}
    | {"images_per_second": pa.float64(), "mean_sentiment": pa.float64()}
)

TABLES = {"inputs": INPUTS, "photos": PHOTOS, "images": IMAGES, "groups": GROUPS, "features": FEATURES}
TABLES |= {"scores": SCORES, "regions": REGIONS, "predictions": PREDICTIONS, "splits": SPLITS}

STUDIES = "studies"
"""The folder of the saliency study's tables, which sum up many images and can be made again in seconds."""

ALIGNED = ("predictions", "regions", "scores", "features")
"""The tables whose files are named after the shards of `images`."""

DERIVED = (*ALIGNED, "splits", "retired", "groups")
"""Every table with an `image_id` that is computed from `images`, the most derived first."""


def of_model(table: str, model_id: str | None) -> str:
    """The folder of one model's `features`, `scores` or `regions`."""
    return f"{table}/model={model_id}"


def of_head(name: str) -> str:
    """The folder of one fitted head's `predictions`."""
    return f"predictions/head={name}"


def file_name(keys: Iterable[str]) -> str:
    """A file is named by what it holds, so that doing the same work again gives the same file."""
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()[:24]


def now() -> datetime:
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def to_vectors(matrix: np.ndarray) -> pa.Array:
    """The rows of a matrix as a column of plain lists."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, np.ascontiguousarray(matrix, dtype=np.float32).ravel())


def to_matrix(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A column of equally long lists as a matrix."""
    values = (column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column).flatten().to_numpy()
    return values.reshape(len(column), len(values) // max(len(column), 1))
