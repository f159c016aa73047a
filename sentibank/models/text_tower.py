"""SigLIP 2's text tower, which turns a phrase into a vector that image embeddings can be compared with.

It is built from the image tower's layers, and a test holds it to the output of transformers.
"""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.models.backbones.siglip import DEPTH, WIDTH, Block, block_state, layer_norm
from sentibank.models.weights import SIGLIP2, fetch

_TOKENS = 64  # The model was trained on lower-case text padded to this length, and reads the last position.
_VOCABULARY, _BATCH = 256_000, 16


class _TextTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.empty(_VOCABULARY, WIDTH))
        self.positions = nn.Parameter(torch.empty(_TOKENS, WIDTH))
        self.blocks = nn.ModuleList(Block(merged=0) for _ in range(DEPTH))
        self.norm, self.head = layer_norm(), nn.Linear(WIDTH, WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        tokens = self.words[ids] + self.positions
        for block in self.blocks:
            tokens, _ = block(tokens, None)
        return F.normalize(self.head(self.norm(tokens[:, -1])))


@torch.inference_mode()
def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """One float32 unit vector per text. It runs in float32 on the CPU, so that every machine builds the same head."""
    folder = fetch(SIGLIP2)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(length=_TOKENS)
    with torch.device("meta"):
        tower = _TextTower()
    names = {"words": "embeddings.token_embedding.weight", "positions": "embeddings.position_embedding.weight"}
    for part in ("weight", "bias"):
        names |= {f"norm.{part}": f"final_layer_norm.{part}", f"head.{part}": f"head.{part}"}
    with safe_open(folder / "model.safetensors", "pt") as checkpoint:
        state = {new: checkpoint.get_tensor(f"text_model.{old}") for new, old in names.items()}
        tower.load_state_dict(state | block_state(checkpoint, "text_model"), assign=True)
    ids = torch.tensor([tokenizer.encode(text.lower()).ids for text in texts])
    return torch.cat([tower(batch) for batch in ids.split(_BATCH)]).numpy()
