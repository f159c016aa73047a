"""Pretrained weights from the Hugging Face Hub, pinned by revision and fetched once per machine."""

import os
from contextlib import suppress
from pathlib import Path

from sentibank.errors import SentibankError
from sentibank.settings import Settings


class HubModel(Settings):
    repo: str
    revision: str
    files: tuple[str, ...] = ("config.json", "model.safetensors")


SIGLIP2 = HubModel(
    repo="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    files=("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
)


def fetch(model: HubModel) -> Path:
    """The folder that holds the model's files. A cached model costs no request."""
    paths = [_fetch_file(model, name) for name in model.files]
    return paths[0].parent


def _fetch_file(model: HubModel, name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        return Path(hf_hub_download(model.repo, name, revision=model.revision, local_files_only=True))
    try:
        return Path(hf_hub_download(model.repo, name, revision=model.revision))
    except Exception as error:
        raise SentibankError(
            f"Can't fetch {name} of {model.repo} from huggingface.co ({type(error).__name__}). "
            "Check the connection and HF_HUB_OFFLINE, or point HF_HOME at a cache that holds the model."
        ) from error
