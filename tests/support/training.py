"""Tiny labelled lakes, and training in this process."""

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from pipelines.split import split
from sentibank.lake import schemas
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.head import Head
from sentibank.models.model import BackboneSpec, Model
from sentibank.ontology.anps import make_anp
from sentibank.training.loop import Trainer
from sentibank.training.plan import make_plan, publish, split_anps
from sentibank.training.recipes import RECIPES
from sentibank.training.sides import SplitSettings
from tests.support.lakes import ingest, write_list
from tests.support.pictures import picture

COLOURS = {"blue_wall": (0, 0, 255), "green_wall": (0, 255, 0), "red_wall": (255, 0, 0)}
STORED = BackboneSpec(kind="timm", options={"name": "stored", "size": 32})


def wall_list(folder, seeds=range(14)):
    """A list of pictures, each tinted with the colour that its label names."""
    folder.mkdir(exist_ok=True)
    lines = []
    for number, (anp, colour) in enumerate(COLOURS.items()):
        for seed in seeds:
            noise = picture(1000 * number + seed)
            Image.blend(noise, Image.new("RGB", noise.size, colour), 0.6).save(folder / f"{anp}{seed}.jpg")
            lines.append(f"{anp}{seed}.jpg,{anp},owner{seed}")
    return write_list(folder / "walls.csv", lines, "file,anp,owner")


def wall_lake(location, folder):
    """Split, and with a model `stored` whose embeddings show each image's label through noise."""
    ingest(location, wall_list(folder))
    split(str(location), SplitSettings(min_images=10, test_per_anp=4))
    model = Model("stored", STORED, Head.from_linear([make_anp("a_b")], np.zeros((1, 8)), np.zeros(1)))
    with writing(location, "test") as lake:
        registry.save(lake, model)
        labels = {row["image_id"]: row["labels"][0] for _, rows in lake.scan("photos") for row in rows.to_pylist()}
        for shard, rows in lake.scan("images", ["image_id"]):
            ids = rows["image_id"].to_pylist()
            signal = np.eye(8)[[list(COLOURS).index(labels[image_id]) for image_id in ids]]
            noise = np.array([np.random.default_rng(int(image_id, 16)).normal(5, 0.15, 8) for image_id in ids])
            columns = [ids, schemas.to_vectors(np.ones((len(ids), 1))), schemas.to_vectors(signal + noise)]
            lake.write(schemas.of_model("features", model.id), shard, pa.table(columns, schema=schemas.FEATURES))
    return location


def plan_for(lake, recipe, backbone=STORED, **changes):
    changed = RECIPES[recipe].model_copy(update={"epochs": None} | changes)
    return make_plan(lake, "mine", changed, backbone, split_anps(lake), embed=None)


def train_here(lake, plan, dtype=None):
    Trainer(lake, plan, torch.device("cpu"), dtype).run()
    return publish(lake, plan, {})
