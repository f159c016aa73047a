"""The backbone that a recipe starts from, as `--backbone` and `--weights` name it."""

from pathlib import Path

from pydantic import Field

from sentibank.errors import UsageError
from sentibank.lake.lake import LakeWriter
from sentibank.models import registry
from sentibank.models.model import BackboneSpec
from sentibank.settings import Settings
from sentibank.training.recipes import Recipe

TIMM = "timm/"


class Origin(Settings):
    backbone: str | None = None
    """A built-in model, one of the lake's, or `timm/<name>`."""
    image_size: int | None = Field(None, ge=32, le=2048)
    weights: str | None = None
    """CaffeNet's, as a model of the lake or a `.caffemodel`."""
    mean: str | None = None


def starting_backbone(lake: LakeWriter, recipe: Recipe, origin: Origin) -> BackboneSpec:
    is_timm = (origin.backbone or "").startswith(TIMM)
    allowed = {
        "backbone": recipe.trains != "caffenet",
        "image_size": is_timm,
        "weights": recipe.name == "deepsentibank",
        "mean": _is_file(origin.weights or ""),
    }
    for name, value in origin:
        if value is not None and not allowed[name]:
            raise UsageError(f"--{name.replace('_', '-')} doesn't apply to this {recipe.name} run; leave it out.")
    if recipe.name == "deepsentibank-scratch":
        return BackboneSpec(kind="caffenet", options={"lrn": "paper"})
    if recipe.name == "deepsentibank":
        return _caffenet(lake, origin)
    if not is_timm:
        return registry.choose(lake, origin.backbone or "default").backbone
    if recipe.trains == "head":
        raise UsageError(f"{recipe.name} learns on a model's stored embeddings. For {TIMM}..., use --recipe finetune.")
    from sentibank.models.backbones.timm import published_spec

    return published_spec(str(origin.backbone), origin.image_size)


def _caffenet(lake: LakeWriter, origin: Origin) -> BackboneSpec:
    from sentibank.models.caffe_import import read_model

    if origin.weights is None:
        raise UsageError(
            "The deepsentibank recipe starts from ImageNet's CaffeNet: give --weights FILE.caffemodel and its --mean. "
            "--recipe deepsentibank-scratch needs neither."
        )
    if _is_file(origin.weights):
        model, weights = read_model("caffenet", origin.weights, origin.mean)
        registry.save(lake, model, weights)
    elif (model := registry.choose(lake, origin.weights)).backbone.kind != "caffenet":
        raise UsageError(f"{origin.weights} is not a CaffeNet. Bring one in with `sentibank models import`.")
    return model.backbone


def _is_file(weights: str) -> bool:
    return "/" in weights or weights.endswith(".caffemodel") or Path(weights).is_file()
