import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.ops import box_iou

from sentibank.images.preprocess import squash
from sentibank.models.weights import fetch
from sentibank.saliency.detector import Detector
from sentibank.saliency.dinov2 import Dinov2
from sentibank.saliency.maps import saliency_maps
from sentibank.saliency.spec import SPEC

NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=NO_CUDA)])
def detector(request):
    return Detector(request.param)


def detect(detector, images):
    return detector.detect(torch.from_numpy(np.stack([squash(image, detector.size) for image in images])))


def best_iou(box, truths):
    return box_iou(torch.tensor([box[:4]]), torch.as_tensor(truths)).max()


def balls(*places):
    image = Image.new("RGB", (600, 400), "lightgrey")
    for x0, y0, x1, y1 in places:
        ImageDraw.Draw(image).ellipse((600 * x0, 400 * y0, 600 * x1, 400 * y1), "red", "black", 4)
    return image


def test_each_image_of_a_batch_gets_its_own_boxes(detector):
    left, right = (0.05, 0.1, 0.35, 0.55), (0.6, 0.45, 0.9, 0.9)
    layouts = [[left], [], [right], [], [left, right]]
    for places, boxes in zip(layouts, detect(detector, [balls(*places) for places in layouts]), strict=True):
        assert len(boxes) == len(places)
        assert all(best_iou(box, places) > 0.6 and 0 < box.confidence <= 1 for box in boxes)


def test_blank_images_and_textures_get_no_box(detector):
    y, x = np.mgrid[:255, :255]
    patterns = [0 * x, x, (x // 20 + y // 20) % 2 * 255, np.random.default_rng(0).integers(256, size=x.shape)]
    assert detect(detector, [Image.fromarray(p.astype(np.uint8)).convert("RGB") for p in patterns]) == [[]] * 4


def test_the_top_box_finds_the_object_in_most_photos(detector, shared):
    with (shared / "ecssd" / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))[::18]
    images = [Image.open(shared / "ecssd" / row["file"]).convert("RGB") for row in rows]
    hits = 0
    for row, image, boxes in zip(rows, images, detect(detector, images), strict=True):
        truths = torch.tensor(json.loads(row["boxes"])) / torch.tensor(image.size * 2)
        hits += bool(boxes) and bool(best_iou(boxes[0], truths) >= 0.5)
    assert hits >= 10, f"of {len(rows)}"


def test_an_empty_landscape_gets_no_box(detector, shared):
    files = [shared / "scenes" / "images" / f"{name}.jpg" for name in ("coast_01", "opencountry_02")]
    assert detect(detector, [Image.open(file).convert("RGB") for file in files]) == [[], []]


def test_no_images_give_no_results(detector):
    assert detector.detect(torch.zeros(0, 3, SPEC.size, SPEC.size, dtype=torch.uint8)) == []


@pytest.mark.parametrize(("size", "dtype"), [(224, torch.uint8), (SPEC.size, torch.float32)])
def test_pixels_of_another_size_or_type_are_refused(detector, size, dtype):
    with pytest.raises(ValueError, match="Expected uint8"):
        detector.detect(torch.zeros(1, 3, size, size, dtype=dtype))


def test_the_heavy_maths_stays_on_the_device_it_is_given():
    network = Dinov2(fetch(SPEC.model), SPEC.size, torch.device("meta"), torch.bfloat16)
    pixels = torch.empty(2, 3, SPEC.size, SPEC.size, dtype=torch.uint8, device="meta")
    maps = saliency_maps(pixels, network.patches(pixels, SPEC.attention_layers), SPEC)
    assert {(values.device.type, values.shape) for values in maps} == {("meta", (2, 24, 24))}


@torch.inference_mode()
def test_the_network_matches_transformers():
    from transformers import Dinov2Model

    folder = fetch(SPEC.model)
    pixels = torch.from_numpy(squash(balls((0.2, 0.2, 0.6, 0.7)), 112).copy())[None]
    ours = Dinov2(folder, 112, torch.device("cpu"), torch.float32).patches(pixels, attention_layers=2)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
    reference = Dinov2Model.from_pretrained(folder, attn_implementation="eager")
    theirs = reference((pixels / 255 - mean) / std, output_attentions=True)
    logits = torch.cat(theirs.attentions[-2:], dim=1)[:, :, 0, 1:].log().mean(dim=1)
    torch.testing.assert_close(ours.tokens, theirs.last_hidden_state[:, 1:], atol=2e-3, rtol=0)
    torch.testing.assert_close(ours.attention.log_softmax(1), logits.log_softmax(1), atol=2e-3, rtol=0)
