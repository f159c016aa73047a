import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from sentibank.errors import UsageError
from sentibank.images import preprocess
from sentibank.models import backbones, caffe
from sentibank.models.backbones.caffenet import ResponseNorm
from sentibank.models.caffe_import import read_model
from sentibank.models.model import BackboneSpec
from tests.support import PHOTOS
from tests.support.caffe import blob, caffemodel, caffenet_layers, prototxt

CLASSES = ["sad_face", "happy_dog", "text_block", "dark_alley", "calm_lake"]
BLOBS = arrays.arrays(
    st.sampled_from([np.float32, np.float64]), arrays.array_shapes(max_dims=4, max_side=3), elements=st.integers(-9, 9)
)
NETS = st.dictionaries(st.text(min_size=1), st.lists(BLOBS, max_size=2), max_size=3)
FORMS = st.sampled_from(["layer", "layers", "oldest"])


@pytest.fixture(scope="module")
def layers():
    return caffenet_layers(len(CLASSES), width=64)


@pytest.fixture
def files(tmp_path, layers):
    mean = np.random.default_rng(1).uniform(60, 180, (3, 256, 256)).astype(np.float32)
    (tmp_path / "net.caffemodel").write_bytes(caffemodel(layers))
    (tmp_path / "mean.binaryproto").write_bytes(blob(mean, "layers"))
    (tmp_path / "classes.json").write_text(json.dumps(CLASSES))
    return [str(tmp_path / name) for name in ("net.caffemodel", "mean.binaryproto", "classes.json")], mean


@given(NETS, FORMS)
def test_any_net_is_read_back_in_order(net, form):
    found = caffe.read_layers(caffemodel(net, form))
    assert list(found) == list(net)
    for name, blobs in net.items():
        assert [one.squeeze().tolist() for one in found[name]] == [one.squeeze().tolist() for one in blobs]


@given(NETS, FORMS, st.data())
def test_a_damaged_file_gives_arrays_or_a_usage_error(net, form, data):
    content = caffemodel(net, form)
    cut = data.draw(st.integers(0, len(content)))
    try:
        found = caffe.read_layers(content[:cut] + data.draw(st.binary(max_size=3)) + content[cut + 1 :])
    except UsageError:
        return
    assert all(array.dtype == np.float32 for blobs in found.values() for array in blobs)


@pytest.mark.parametrize("form", ["layer", "layers"])
def test_imported_weights_give_opencvs_probabilities(form, layers, files, tmp_path):
    paths, mean = files
    (tmp_path / "net.caffemodel").write_bytes(content := caffemodel(layers, form))
    pixels = np.stack([preprocess.pixels(photo.read_bytes(), 256) for photo in PHOTOS[:3]])
    peer = cv2.dnn.readNetFromCaffe(np.frombuffer(prototxt(layers, form), np.uint8), np.frombuffer(content, np.uint8))
    peer.setInput(np.ascontiguousarray((pixels[:, ::-1] - mean)[..., 14:241, 14:241]))
    fc7, expected = peer.forward(["relu7", "prob"])

    def outputs(lrn):
        model, weights = read_model("old", *paths, lrn=lrn)
        embeddings = backbones.build(model.backbone, weights).for_inference(torch.device("cpu"))(torch.tensor(pixels))
        return embeddings.numpy(), *model.head.predict(embeddings.numpy())

    embeddings, probabilities, columns = outputs("caffe")
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    np.testing.assert_allclose(embeddings, fc7, atol=1e-3)
    assert columns["top_anps"][0][0].as_py() == CLASSES[expected[0].argmax()]
    assert (columns["emotion"].null_count, columns["sentiment"].null_count) == (3, 0)
    assert np.abs(outputs("paper")[1] - expected).max() > 1e-2


def test_the_network_has_the_shapes_of_table_1_and_the_gaussian_start():
    network, sizes = backbones.build(BackboneSpec(kind="caffenet", options={"lrn": "paper"})), {}
    for name, layer in network.named_children():
        layer.register_forward_hook(lambda _, __, output, name=name: sizes.update({name: tuple(output.shape[1:])}))
    network(torch.zeros(1, 3, 256, 256, dtype=torch.uint8))
    assert list(sizes.items()) == [
        *{"crop": (3, 227, 227), "conv1": (96, 55, 55), "pool1": (96, 27, 27), "norm1": (96, 27, 27)}.items(),
        *{"conv2": (256, 27, 27), "pool2": (256, 13, 13), "norm2": (256, 13, 13), "conv3": (384, 13, 13)}.items(),
        *{"conv4": (384, 13, 13), "conv5": (256, 13, 13), "pool5": (256, 6, 6), "fc6": (4096,)}.items(),
        *{"dropout": (4096,), "fc7": (4096,)}.items(),
    ]
    learnt = [layer for layer in network.children() if hasattr(layer, "weight")]
    assert [tuple(layer.weight.shape) for layer in learnt] == [
        *((96, 3, 11, 11), (256, 48, 5, 5), (384, 256, 3, 3), (384, 192, 3, 3), (256, 192, 3, 3)),
        *((4096, 9216), (4096, 4096)),
    ]
    assert [layer.bias.mean().item() for layer in learnt] == pytest.approx([0, 0.1, 0, 0.1, 0.1, 0.1, 0.1], abs=1e-6)
    assert [layer.weight.std().item() for layer in learnt] == pytest.approx([0.01] * 7, rel=0.03)


def test_the_papers_normalisation_is_its_formula():
    values = 100 * torch.rand(1, 7, 2, 2)
    sums = torch.stack([values[:, max(i - 2, 0) : i + 3].square().sum(1) for i in range(7)], 1)
    torch.testing.assert_close(ResponseNorm("paper")(values), values / (2 + 1e-4 * sums) ** 0.75)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (0, lambda layers: caffemodel(layers)[:-1000], "cut short"),
        (0, lambda layers: prototxt(layers), "Give the .caffemodel"),
        (0, lambda layers: caffemodel({"norm1": [], "pool1": []} | layers), "as AlexNet does"),
        (0, lambda layers: caffemodel(layers | {"conv2": layers["conv3"]}), "'conv2' has the shape"),
        (1, lambda _: blob(np.zeros((3, 227, 227), np.float32)), "its shape is"),
        (2, lambda _: json.dumps(CLASSES[1:]).encode(), "names 4 different classes, and the network has 5"),
    ],
)
def test_a_wrong_file_is_refused_by_name(file, content, message, layers, files, cli, tmp_path):
    paths, _ = files
    (tmp_path / paths[file]).write_bytes(content(layers))
    flags = ["--mean", paths[1], "--classes", paths[2], "--name", "old", "--lake", tmp_path / "lake"]
    result = cli("models", "import", paths[0], *flags)
    assert (result.code, (tmp_path / "lake").exists()) == (2, False)
    assert message in result.err
    assert paths[file] in result.err


def test_an_imported_model_is_listed_and_can_become_current(files, cli, location, tmp_path):
    (weights, mean, classes), _ = files
    (values := tmp_path / "values.csv").write_text("anp,sentiment\ncalm_lake,0.25\n")
    flags = ["--mean", mean, "--classes", classes, "--ontology", values, "--name", "old", "--lake", location]
    assert cli("models", "import", weights, *flags).code == 0
    assert [(one["name"], one["current"]) for one in cli("models", "--json", "--lake", location).json] == [
        ("old", False)
    ]
    assert cli("models", "--lake", location, "use", "old").code == 0
    assert "imported" in cli("models", "--lake", location).out
    anps = cli("query", "FROM anps", "--format", "json", "--lake", location).json
    assert ([anp["name"] for anp in anps], anps[-1]["sentiment"]) == (CLASSES, 0.25)
    assert cli("models", "use", "other", "--lake", location).code == 2
