import numpy as np
import pyarrow as pa
import pytest
import torch

from sentibank.errors import SentibankError
from sentibank.images.examine import examine
from sentibank.images.preprocess import pixels
from sentibank.lake import schemas
from sentibank.models import weights
from sentibank.models.backbones import build
from sentibank.models.embedder import Embedder
from sentibank.models.registry import BUILT_IN, built_in
from sentibank.models.text_tower import encode_texts
from tests.support import PHOTOS

FILES = [path.read_bytes() for path in PHOTOS[:3]]
PIXELS = np.stack([pixels(data, 224) for data in FILES])
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def reference():
    from transformers import SiglipVisionModel

    network = SiglipVisionModel.from_pretrained(weights.fetch(weights.SIGLIP2))
    with torch.inference_mode():
        return torch.nn.functional.normalize(network(torch.from_numpy(PIXELS) / 127.5 - 1).pooler_output).numpy()


@pytest.mark.parametrize(("precision", "cosine"), [("float32", 0.99999), ("", 0.999)], ids=["float32", "best"])
def test_embeddings_equal_those_of_transformers(reference, monkeypatch, precision, cosine):
    monkeypatch.setenv("SENTIBANK_PRECISION", precision)
    embeddings = Embedder(build(BUILT_IN["default"]), CPU, threads=2).embed_pixels(PIXELS)
    assert (embeddings * reference).sum(1).min() > cosine


def test_the_fast_model_stays_close_and_has_an_id_of_its_own(reference):
    embeddings = Embedder(build(BUILT_IN["fast"]), CPU, threads=2).embed_pixels(PIXELS)
    assert (embeddings * reference).sum(1).min() > 0.93
    assert built_in("fast").id.rpartition("-")[2] != built_in("default").id.rpartition("-")[2]


def test_the_batched_path_pads_and_keeps_each_row_apart(reference, monkeypatch):
    monkeypatch.setattr("sentibank.models.embedder.GPU_BATCH", 2)
    embedder = Embedder(build(BUILT_IN["default"]), CPU, threads=2)
    embedder._batched = embedder._padded = True
    rows = [examine(data)._asdict() for data in FILES]
    rows.insert(1, rows[0] | {"bytes": b"broken", "format": "PNG"})
    embeddings, failures = embedder.embed_stored(pa.RecordBatch.from_pylist([*rows, rows[0]], schemas.IMAGES))
    assert list(failures) == [1]
    assert (embeddings[[0, 2, 3, 4]] * reference[[0, 1, 2, 0]]).sum(1).min() > 0.999


def test_weights_that_cant_be_had_give_a_message_that_names_the_fix(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SentibankError, match="HF_HOME"):
        weights.fetch(weights.HubModel(repo="google/siglip2-base-patch16-224", revision="0" * 40))


def test_text_vectors_equal_those_of_transformers():
    from transformers import AutoTokenizer, SiglipTextModel

    texts, folder = ["a photo of happy dog.", "café 猫 🙂", "very " * 80], weights.fetch(weights.SIGLIP2)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt")["input_ids"]
    with torch.inference_mode():
        expected = torch.nn.functional.normalize(SiglipTextModel.from_pretrained(folder)(ids).pooler_output)
    assert encode_texts([text.upper() for text in texts]) == pytest.approx(expected.numpy(), abs=1e-5)
