"""Any image model of `timm`, without its classifier."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from sentibank.errors import UsageError
from sentibank.models.backbones.base import Backbone
from sentibank.models.model import BackboneSpec
from sentibank.models.weights import HubModel, fetch


class Timm(Backbone):
    def __init__(self, name: str, size: int, **loading: Any) -> None:
        super().__init__()
        config: Any = timm.models.get_pretrained_cfg(name)
        loading |= {"img_size": size} if config.fixed_input_size else {}
        network: Any = timm.create_model(name, num_classes=0, **loading)
        self.network, self.size, self.width = network, size, network.head_hidden_size
        self.mean = nn.Buffer(255 * torch.tensor(config.mean)[:, None, None])
        self.std = nn.Buffer(255 * torch.tensor(config.std)[:, None, None])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network((pixels - self.mean) / self.std).float()


def published_spec(repo: str, size: int | None = None) -> BackboneSpec:
    """The spec of a model such as `timm/resnet18.a1_in1k`, pinned to the revision that this machine fetches."""
    name = repo.removeprefix("timm/")
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        raise UsageError(f"timm has no pretrained model {name!r}. Name one like timm/resnet18.a1_in1k.")
    latest = HubModel(repo=config.hf_hub_id, revision="main", files=("model.safetensors",))
    options = {"name": f"{config.architecture}.{config.tag}", "size": size or config.input_size[-1]}
    return BackboneSpec(
        kind="timm", published=latest.model_copy(update={"revision": fetch(latest).name}), options=options
    )


def build(spec: BackboneSpec) -> Timm:
    if spec.published is None:
        return Timm(**spec.options)
    file = str(fetch(spec.published) / "model.safetensors")
    return Timm(**spec.options, pretrained=True, pretrained_cfg_overlay={"file": file})
