"""SigLIP 2's text tower, which turns a phrase into a vector that image embeddings can be compared with."""

from collections.abc import Sequence

import numpy as np

from sentibank.models.weights import SIGLIP2, fetch

_TOKENS = 64  # The model was trained on lower-case text padded to this length, and reads the last position.
_BATCH = 64


def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """One float32 unit vector per text. It runs in float32 on the CPU, so that every machine builds the same head."""
    import torch
    from transformers import AutoTokenizer, SiglipTextModel
    from transformers.utils import logging

    logging.set_verbosity_error()  # Loading one tower reports the other's weights as unused.
    logging.disable_progress_bar()
    folder = fetch(SIGLIP2)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = SiglipTextModel.from_pretrained(folder).eval()
    vectors = np.empty((len(texts), model.config.projection_size), np.float32)
    for start in range(0, len(texts), _BATCH):
        batch = [text.lower() for text in texts[start : start + _BATCH]]
        tokens = tokenizer(batch, padding="max_length", max_length=_TOKENS, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            pooled = model(input_ids=tokens["input_ids"]).pooler_output
        vectors[start : start + _BATCH] = torch.nn.functional.normalize(pooled, dim=1).numpy()
    return vectors
