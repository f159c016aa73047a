"""Everything that decides a run's result, gathered before any worker starts; and the model that the run leaves."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from sentibank.errors import SentibankError, UsageError
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.lake.schemas import to_matrix
from sentibank.models import registry
from sentibank.models.head import Head
from sentibank.models.model import BackboneSpec, Model
from sentibank.ontology.anps import Anp, make_anp
from sentibank.ontology.files import default_ontology, read_ontology
from sentibank.training import examples, seen
from sentibank.training.checkpoints import Checkpoints, section
from sentibank.training.examples import Examples
from sentibank.training.recipes import Recipe
from sentibank.training.split import read_split

_CENTRING_SAMPLE = 2048


@dataclass(frozen=True, eq=False)
class Start:
    """Where the head starts, and the mean and spread of the embeddings that it will see."""

    weight: np.ndarray | None = None
    centre: np.ndarray | None = None
    spread: float = 1.0


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    recipe: Recipe
    backbone: BackboneSpec
    anps: tuple[Anp, ...]
    start: Start
    train: Examples
    validation: Examples
    split: str
    """A digest of the rows that it learns and validates on."""

    @property
    def steps(self) -> int:
        return self.recipe.total_steps(len(self.train))

    @property
    def fingerprint(self) -> str:
        """Only a run with the same one is resumed."""
        parts = [self.split, *(part.model_dump_json() for part in (self.recipe, self.backbone, *self.anps))]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def split_anps(lake: Lake, ontology: str | None = None) -> tuple[Anp, ...]:
    """The split's pairs by name, valued by the file `ontology`, else by the built-in list, else by the lexicon."""
    known = {anp.name: anp for anp in (*default_ontology(), *(read_ontology(ontology) if ontology else ()))}
    return tuple(known.get(name) or make_anp(name) for name in sorted(pc.unique(read_split(lake)["anp"]).to_pylist()))


def make_plan(
    lake: Lake, name: str, recipe: Recipe, backbone: BackboneSpec, anps: Sequence[Anp], embed: Callable[[], None]
) -> Plan:
    """`embed` is called if a head needs embeddings that the lake lacks."""
    rows = read_split(lake).filter(pc.field("split") != "test")
    if len(anps) < 2:
        raise UsageError(
            "Training needs two ANPs or more in the split. Run `sentibank split` with a lower --min-images."
        )
    ids = rows["image_id"].to_pylist()
    labels = pc.index_in(rows["anp"], pa.array([anp.name for anp in anps])).to_numpy().astype(np.int64)
    if recipe.trains != "head":
        found = examples.of_images(lake, ids, labels)
    elif ((found := examples.of_embeddings(lake, backbone, ids, labels)).group < 0).any():
        embed()
        found = examples.of_embeddings(lake, backbone, ids, labels)
    learns, is_stored = pc.equal(rows["split"], "train").to_numpy(), found.group >= 0
    train, validation = found[learns & is_stored], found[~learns & is_stored]
    if not len(train):
        raise SentibankError("The lake has none of the split's training images any more. Run `sentibank split` again.")
    lines = pc.binary_join_element_wise(rows["image_id"], rows["anp"], rows["split"], " ").filter(is_stored)
    digest = hashlib.sha256("\n".join(lines.to_pylist()).encode()).hexdigest()[:16]
    return Plan(
        name, recipe, backbone, tuple(anps), _start(lake, recipe, backbone, anps, train), train, validation, digest
    )


def _start(lake: Lake, recipe: Recipe, backbone: BackboneSpec, anps: Sequence[Anp], train: Examples) -> Start:
    from sentibank.models.text_head import text_head

    from_text = registry.has_text_tower(backbone) and recipe.loss == "softmax"
    weight = text_head(anps).tensors["anp.weight"] if from_text else None
    if recipe.trains != "head":
        return Start(weight, spread=1.0 if weight is None else weight.shape[1] ** -0.5)  # SigLIP's have unit length.
    sample = to_matrix(train[:: -(-len(train) // _CENTRING_SAMPLE)].read(lake)["embedding"])
    return Start(weight, sample.mean(axis=0), float(np.sqrt(sample.var(axis=0).sum())) or 1.0)


def trained_before(lake: Lake, plan: Plan) -> Model | None:
    for record in registry.stored(lake):
        if record["name"] == plan.name and record["card"].get("fingerprint") == plan.fingerprint:
            return registry.load(lake, record["id"])
    return None


def publish(lake: LakeWriter, plan: Plan, facts: dict[str, Any]) -> Model:
    """Make a model folder of the best checkpoint, with `facts` on its card, and remove the checkpoints."""
    from sentibank.models.text_head import default_head

    checkpoints = Checkpoints(lake, plan.name, plan.fingerprint)
    arrays, best = checkpoints.load("best")
    layer = (plan.anps, arrays["weight"], arrays["bias"])
    weights = None if plan.recipe.trains == "head" else safetensors.numpy.save(section(arrays, "backbone."))
    backbone = registry.with_own_weights(plan.backbone, weights) if weights else plan.backbone
    head = default_head().with_anp_layer(*layer) if registry.has_text_tower(backbone) else Head.from_linear(*layer)
    progress = checkpoints.progress()
    card = {
        "recipe": plan.recipe.model_dump() | {"steps": plan.steps},
        "started_from": plan.backbone.model_dump(mode="json"),
        "data": {"anps": len(plan.anps), "train": len(plan.train), "validation": len(plan.validation)},
        "split": plan.split,
        "fingerprint": plan.fingerprint,
        "best": best,
        "history": progress["history"],
        "resumed_at": progress["resumed_at"],
    }
    model = Model(plan.name, backbone, head, card | facts)
    learnt = read_split(lake).filter(pc.field("split") != "test")["image_id"].to_pylist()
    seen.record(lake, model.id, learnt, plan.backbone)
    registry.save(lake, model, weights)
    checkpoints.clear()
    return model
