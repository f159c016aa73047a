"""The built-in models, and the model folders of a lake: `models/<id>/`, safetensors and JSON only."""

import hashlib
import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from sentibank.errors import UsageError
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models.head import Head
from sentibank.models.model import BackboneSpec, Model, check_name
from sentibank.models.weights import SIGLIP2

_HEAD_FILES = ("head.json", "head.safetensors")
_WEIGHTS_FILE = "backbone.safetensors"
_MERGED = [0, 16, 0, 32, 0, 32, 0, 32, 0, 24, 0, 12]
"""Tokens merged away in each layer, of 196."""

BUILT_IN = {
    "default": BackboneSpec(kind="siglip", published=SIGLIP2),
    "fast": BackboneSpec(kind="siglip", published=SIGLIP2, options={"merged": _MERGED, "calibration": "fast-1"}),
}


def built_in(name: str) -> Model:
    from sentibank.models.text_head import default_head

    return Model(name, BUILT_IN[name], default_head())


def has_text_tower(backbone: BackboneSpec) -> bool:
    return backbone in BUILT_IN.values()


def check_new_name(name: str) -> str:
    """A model of the user's own can't take a built-in one's name, which would hide it."""
    if check_name(name) in BUILT_IN:
        raise UsageError(f"{name!r} is a built-in model; choose another --name.")
    return name


def with_ontology(model: Model, location: str) -> Model:
    """The same backbone with an untrained head for the ontology file at `location`."""
    from sentibank.models.text_head import text_head
    from sentibank.ontology.files import read_ontology

    if not has_text_tower(model.backbone):
        raise UsageError(f"--ontology needs a text tower, and {model.name} has none; add --model default.")
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", PurePosixPath(location).stem)[:40]
    return replace(model, name=f"{model.name.partition('.')[0]}.{stem}", head=text_head(read_ontology(location)))


def with_own_weights(spec: BackboneSpec, weights: bytes) -> BackboneSpec:
    """The spec of a backbone whose whole state is the safetensors file `weights`."""
    return spec.model_copy(update={"published": None, "own_weights": hashlib.sha256(weights).hexdigest()})


def stored(lake: Lake) -> list[dict[str, Any]]:
    """The `model.json` of every model in the lake, oldest first: id, name, backbone, card and created_at."""
    keys = [entry.key for entry in lake.store.walk("models") if entry.key.endswith("/model.json")]
    return sorted((json.loads(lake.store.read(key)) for key in keys), key=lambda record: record["created_at"])


def find_id(lake: Lake, name: str | None = None) -> str | None:
    """The id that a name or an id stands for, or the current one. Of several with one name, the newest."""
    if name is None:
        return lake.current_model
    records = stored(lake)
    if matches := [record["id"] for record in records if name in (record["id"], record["name"])]:
        return matches[-1]
    known = ", ".join(dict.fromkeys(record["name"] for record in records)) or "none yet"
    raise UsageError(f"The lake has no model {name!r} (it has: {known}). See `sentibank models`.")


def load(lake: Lake, name: str | None = None) -> Model:
    """A model that the lake holds, by default the current one."""
    if (model_id := find_id(lake, name)) is None:
        raise UsageError(f"Nothing in {lake.url} has been scored yet; run `sentibank score` first.")
    record = json.loads(lake.store.read(f"models/{model_id}/model.json"))
    head = Head.from_files({file: lake.store.read(f"models/{model_id}/{file}") for file in _HEAD_FILES})
    model = Model(record["name"], BackboneSpec(**record["backbone"]), head, record["card"])
    vars(model)["id"] = model_id  # A stored model keeps its id, however a later release would write its files.
    return model


def head_json(lake: Lake, model_id: str) -> str:
    """A stored head's pairs and scenes, without its weights."""
    return lake.store.read(f"models/{model_id}/head.json").decode()


def choose(lake: Lake | None, name: str | None = None, ontology: str | None = None) -> Model:
    """The model to score with: a built-in one, one of the lake's, or by default the lake's current one."""
    if name is None and (lake is None or lake.current_model is None):
        name = "default"
    if name in BUILT_IN:
        model = built_in(name)
    elif lake is None:
        raise UsageError(f"{name!r} is not a built-in model ({', '.join(BUILT_IN)}); name the lake that holds it.")
    else:
        model = load(lake, name)
    return with_ontology(model, ontology) if ontology else model


def save(lake: LakeWriter, model: Model, own_weights: bytes | None = None) -> None:
    """Store a model unless the lake has it. `model.json` goes last, so half a folder is no model."""
    if lake.store.stat(f"models/{model.id}/model.json"):
        return
    record = {"id": model.id, "name": model.name, "backbone": model.backbone.model_dump(), "card": model.card}
    files = model.head.to_files() | ({_WEIGHTS_FILE: own_weights} if own_weights else {})
    files["model.json"] = json.dumps(record | {"created_at": datetime.now(UTC).isoformat()}, indent=2).encode()
    for name, content in files.items():
        lake.put(f"models/{model.id}/{name}", content)


def own_weights(lake: Lake | None, spec: BackboneSpec) -> bytes | None:
    """The trained or imported weights that `spec` names, from whichever model folder holds them."""
    if lake is None or spec.own_weights is None:
        return None
    keys = (f"models/{model_id}/{_WEIGHTS_FILE}" for model_id in sharing_backbone(lake, spec))
    return lake.store.read(next(key for key in keys if lake.store.stat(key)))


def sharing_backbone(lake: Lake, spec: BackboneSpec) -> list[str]:
    """The ids of the lake's models whose stored embeddings are this backbone's."""
    return [record["id"] for record in stored(lake) if BackboneSpec(**record["backbone"]) == spec]
