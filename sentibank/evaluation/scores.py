"""A model's scores for chosen images. Nothing is written, so an evaluation can run beside a writer."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sentibank.errors import SentibankError
from sentibank.lake.lake import Lake
from sentibank.lake.schemas import to_matrix
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.ontology.anps import make_anp
from sentibank.saliency.localise import region_embeddings
from sentibank.training import examples

_BATCH = 512

log = logging.getLogger(__name__)


def anp_scores(
    lake: Lake, model: Model, image_ids: Sequence[str], anps: Sequence[str], regions: bool = False
) -> np.ndarray:
    """The probability of each of `anps` for each image, and -inf for a pair that the model doesn't have.

    An untrained model has every pair: it gets a text head for exactly these. With `regions`, an image has the
    highest probability among itself and its salient regions.
    """
    if is_untrained(model):
        from sentibank.models.text_head import text_head

        model = replace(model, head=text_head([make_anp(name) for name in anps]))
    places = {anp.name: place for place, anp in enumerate(model.head.anps)}
    columns = np.array([places.get(name, -1) for name in anps])
    scores = np.empty((len(image_ids), len(anps)), np.float32)
    for rows, embeddings in _embeddings(lake, model, image_ids):
        scores[rows] = model.head.predict(embeddings)[0][:, columns]
    for boxes, embeddings in region_embeddings(lake, model) if regions else ():
        owners = pc.index_in(boxes["image_id"], pa.array(image_ids)).fill_null(-1).to_numpy()
        np.maximum.at(scores, owners[owners >= 0], model.head.predict(embeddings[owners >= 0])[0][:, columns])
    scores[:, columns < 0] = -np.inf
    return scores


def is_untrained(model: Model) -> bool:
    return registry.has_text_tower(model.backbone) and "recipe" not in model.card


def _embeddings(lake: Lake, model: Model, image_ids: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places in `image_ids`, and their embeddings: the stored ones, then the rest from pixels."""
    stored = examples.of_embeddings(lake, model.backbone, image_ids, np.arange(len(image_ids)))
    for batch in stored[stored.group >= 0].batches(lake, _BATCH):
        yield batch["label"].to_numpy(), to_matrix(batch["embedding"])
    if not len(missing := np.flatnonzero(stored.group < 0)):
        return
    from sentibank.models.embedder import load_embedder

    images = examples.of_images(lake, [image_ids[place] for place in missing.tolist()], missing)
    if (images.group < 0).any():
        raise SentibankError("Images were removed from the lake during the evaluation. Run it again.")
    log.info(f"Embedding {len(missing):,} images here; `sentibank score --model {model.name}` would store them.")
    embedder = load_embedder(lake, model)
    for batch in images.batches(lake, _BATCH):
        yield batch["label"].to_numpy(), embedder.embed_stored(batch)[0]
