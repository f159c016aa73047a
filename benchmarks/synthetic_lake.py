"""A lake of made-up posts, with every table at its real width, to time the commands that read one.

Images are tiny, and a few thousand embeddings are repeated. A million rows take about 14 GB.
"""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from PIL import Image

from sentibank.lake import inputs, schemas
from sentibank.lake.lake import LakeWriter
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.model import Model

SHARD_ROWS = 512
_TEMPLATES = 16
_GONE_EVERY, _NEAR_DUPLICATE_EVERY = 50, 30
_LABELS, _OWNERS = 200, 5000
_BRANDS = np.array([f"Brand {letter}" for letter in "ABCDEFGHIJKL"])


def build(location: Path, listed: Path, rows: int) -> None:
    """As if `listed` had been run. Its URLs are on loopback, and nothing serves them."""
    model, random = registry.built_in("default"), np.random.default_rng(0)
    templates = [_template(model, random) for _ in range(_TEMPLATES)]
    posts = _posts(model, rows, random)
    pyarrow.csv.write_csv(posts, listed)
    is_gone = np.arange(rows) % _GONE_EVERY == 0
    with writing(location, "synthetic_lake", create=True) as lake:
        registry.save(lake, model)
        lake.set_current_model(model.id)
        _write_inputs(lake, str(listed), posts)
        groups = [
            _write_shard(lake, model, part, templates[index % _TEMPLATES], random)
            for index, part in enumerate(posts.filter(~is_gone).to_batches(SHARD_ROWS))
        ]
        lake.write("groups", schemas.file_name(lake.names("images")), pa.concat_tables(groups).sort_by("image_id"))
        for gone in posts.filter(is_gone).to_batches(SHARD_ROWS):
            _write_photos(lake, gone, {"status": ["gone"] * len(gone), "reason": ["HTTP 404"] * len(gone)})


def _template(model: Model, random: np.random.Generator) -> dict[str, Any]:
    """A shard's worth of columns. Each embedding leans towards a few pairs, as a photo's does."""
    weight = model.head.tensors["anp.weight"]
    leanings = weight[random.integers(len(weight), size=(SHARD_ROWS, 3))].sum(axis=1)
    embeddings = 0.2 * _unit(leanings) + _unit(random.normal(size=leanings.shape))
    anp, columns = model.head.predict(embeddings := _unit(embeddings))
    picture = io.BytesIO()
    Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8)).save(picture, "JPEG")
    vectors = {"anp": schemas.to_vectors(anp), "embedding": schemas.to_vectors(embeddings)}
    return {"picture": picture.getvalue(), "columns": pa.table(columns | vectors)}


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _posts(model: Model, count: int, random: np.random.Generator) -> pa.Table:
    posted = np.datetime64("2025-01-01T00:00:00") + random.integers(2 * 365 * 86400, size=count)
    anps = random.choice([anp.name for anp in model.head.anps[:_LABELS]], count)
    columns = {"url": [f"http://127.0.0.1:9/posts/{number:09}/photo.jpg" for number in range(count)], "anp": anps}
    columns |= {"brand": random.choice(_BRANDS, count), "posted": posted.astype(str)}
    columns |= {"likes": random.lognormal(4, 1.5, count).astype(int).astype(str)}
    columns |= {"owner": [f"owner{number}" for number in random.integers(_OWNERS, size=count)]}
    return pa.table(columns | {"title": [f"We saw a {anp.replace('_', ' ')} today" for anp in anps]}).combine_chunks()


def _write_inputs(lake: LakeWriter, name: str, posts: pa.Table) -> None:
    ours = {"list": [name] * len(posts), "row": np.arange(1, len(posts) + 1), "source": posts["url"]}
    schema = inputs.united_schema([posts.column_names])
    table = pa.table([*ours.values(), *posts.columns], schema=schema)
    footer = inputs.Footer(name=name, columns=posts.column_names, digest="", notes={})
    inputs.write(lake, footer, table.to_batches(inputs.BATCH_ROWS), schema)


def _write_shard(
    lake: LakeWriter, model: Model, posts: pa.RecordBatch, template: dict[str, Any], random: np.random.Generator
) -> pa.Table:
    """Returns the shard's rows of `groups`."""
    files, count = [template["picture"] + source.encode() for source in posts["url"].to_pylist()], len(posts)
    ids = [hashlib.sha256(file).hexdigest() for file in files]
    shard, made = schemas.file_name(ids), template["columns"].slice(0, count)
    same = {"format": "JPEG", "width": 8, "height": 6, "mode": "RGB", "orientation": 1, "shard": shard}
    columns = {name: pa.repeat(value, count) for name, value in (same | {"scored_at": schemas.now()}).items()}
    columns |= {"image_id": ids, "bytes": files, "phash": [random.bytes(32).hex() for _ in ids]}
    columns["group_id"] = [ids[row - (row % _NEAR_DUPLICATE_EVERY == 1)] for row in range(count)]
    columns |= dict(zip(made.column_names, made.columns, strict=True))
    lake.write("images", shard, _table(columns, schemas.IMAGES))
    _write_photos(lake, posts, {"status": ["ok"] * count, "image_id": ids})
    lake.write(schemas.of_model("features", model.id), shard, _table(columns, schemas.FEATURES))
    lake.write(schemas.of_model("scores", model.id), shard, _table(columns, schemas.SCORES))
    return _table(columns, schemas.GROUPS)


def _write_photos(lake: LakeWriter, posts: pa.RecordBatch, columns: dict[str, Any]) -> None:
    sources = posts["url"].to_pylist()
    columns |= {"owner": posts["owner"], "title": posts["title"], "labels": [[anp] for anp in posts["anp"].to_pylist()]}
    nulls = {field.name: pa.nulls(len(sources), field.type) for field in schemas.PHOTOS}
    columns = nulls | columns | {"source": sources, "ingested_at": pa.repeat(schemas.now(), len(sources))}
    lake.write("photos", schemas.file_name(sources), _table(columns, schemas.PHOTOS))


def _table(columns: dict[str, Any], schema: pa.Schema) -> pa.Table:
    return pa.table({name: columns[name] for name in schema.names}).cast(schema)
