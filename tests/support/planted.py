"""Small lakes whose embeddings are planted, so that a test knows every answer and runs no network."""

import csv
import hashlib
from types import SimpleNamespace

import numpy as np

from sentibank.lake.writing import writing
from sentibank.models import registry, scoring
from sentibank.models.head import Head
from sentibank.models.model import BackboneSpec, Model
from sentibank.ontology.anps import make_anp
from tests.support.lakes import ingest
from tests.support.pictures import jpeg

VALUES = {
    "happy_dog": 0.9,
    "sad_cat": -0.8,
    "calm_lake": 0.5,
    "dirty_street": -0.6,
    "old_well-worn_shoe": 0,
    "red_car": 0,
}
WIDTH = 8
MODEL = Model(
    "planted",
    BackboneSpec(kind="planted"),
    Head.from_linear([make_anp(*pair) for pair in VALUES.items()], 2 * np.eye(len(VALUES), WIDTH), np.arange(6) / 10),
)


def embedding(seed):
    """Coordinate 0 is how much picture `seed` is a happy dog, 1 a sad cat, and so on."""
    return np.random.default_rng(seed).normal(size=WIDTH).astype(np.float32)


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def planted_lake(lake, folder, rows):
    """Ingest and score `folder`/posts.csv, made of `rows`. A `file` of `<seed>.jpg` is written if it is missing."""
    seeds = {}
    for row in rows:
        if (stem := row["file"].partition(".")[0]).isdigit():
            if not (path := folder / row["file"]).exists():
                path.write_bytes(jpeg(int(stem)))
            seeds[hashlib.sha256(path.read_bytes()).hexdigest()] = int(stem)
    ingest(lake, write_rows(folder / "posts.csv", rows))
    plant(lake, MODEL, lambda image_id: embedding(seeds[image_id]))
    return lake


def plant(lake, model, embed):
    """Score what is missing with `model`, taking each embedding from `embed`, and make it the current model."""

    def embed_stored(images, *_):
        return np.stack([embed(image_id) for image_id in images["image_id"].to_pylist()]), {}

    embedder = SimpleNamespace(width=model.head.tensors["anp.weight"].shape[1], embed_stored=embed_stored)
    with writing(lake, "plant") as writer:
        registry.save(writer, model)
        writer.set_current_model(model.id)
        for shard in scoring.backlog(writer, model).from_pixels:
            scoring.score_pixels(writer, model, shard, embedder, False, lambda _: None)


def posts(count):
    """Rows whose `mood`, `pet`, `valence` and `likes` follow from their embeddings, and whose `coin` doesn't."""
    rows = []
    for seed in range(count):
        vector = embedding(seed)
        row = {"file": f"{seed}.jpg", "mood": "positive" if vector[0] > vector[1] else "negative"}
        row |= {"pet": ("dog", "cat", "fish")[vector[:3].argmax()], "valence": f"{5 + vector[0] - vector[1]:.2f}"}
        row |= {"likes": f"{round(300 * np.exp(1.5 * vector[2])):,}", "coin": "ab"[jpeg(seed)[-9] % 2]}
        rows.append(row | {"fold": str(seed % 3) if seed % 10 else ""})
    return rows
