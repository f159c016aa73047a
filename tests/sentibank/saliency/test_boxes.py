import pytest
import torch
from pytest import approx

from sentibank.saliency.boxes import find_boxes
from sentibank.saliency.dinov2 import Patches
from sentibank.saliency.maps import Maps, saliency_maps
from sentibank.saliency.spec import SPEC

SIDE = 20
NOISE = torch.randint(256, (1, 3, 2 * SIDE, 2 * SIDE), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def boxes_of(*regions):
    """Each region is (x0, y0, x1, y1) in patches, and its likeness to the border and to its surroundings."""
    saliency, likeness = torch.zeros(2, 1, SIDE, SIDE)
    for x0, y0, x1, y1, like in regions:
        saliency[0, y0:y1, x0:x1], likeness[0, y0:y1, x0:x1] = 1, like
    (boxes,) = find_boxes(Maps(saliency, likeness, likeness, torch.ones_like(likeness)), SPEC)
    return boxes


def test_confidence_is_contrast_times_the_root_of_relative_mass():
    first, second = boxes_of((1, 1, 5, 3, 0.1), (10, 12, 18, 16, 0.2))
    assert first == approx((0.5, 0.6, 0.9, 0.8, 0.8))
    assert second == approx((0.05, 0.05, 0.25, 0.15, 0.9 * 0.5))


@pytest.mark.parametrize("regions", [[], [(5, 5, 15, 15, 0.7)], [(5, 5, 6, 8, 0.0)]], ids=["none", "faint", "speck"])
def test_what_does_not_stand_out_gets_no_box(regions):
    assert boxes_of(*regions) == []


def test_a_region_far_lighter_than_the_heaviest_is_dropped():
    assert len(boxes_of((1, 1, 3, 3, 0.0), (5, 5, 15, 15, 0.2))) == 1


def test_a_band_across_the_frame_needs_more_contrast():
    assert len(boxes_of((2, 8, 18, 12, 0.55))) == 1
    assert boxes_of((0, 8, SIDE, 12, 0.55)) == []
    assert len(boxes_of((0, 8, SIDE, 12, 0.3))) == 1


def test_only_the_best_few_are_kept():
    boxes = boxes_of(*[(3 * n, 5, 3 * n + 2, 7, 0.3 - 0.05 * n) for n in range(7)])
    assert [box.confidence for box in boxes] == approx([1.0, 0.95, 0.9, 0.85, 0.8])


def test_attention_to_one_part_spreads_over_the_whole_object():
    kinds, attention = torch.zeros(SIDE, SIDE, dtype=torch.long), torch.zeros(SIDE, SIDE)
    kinds[4:16, 2:8], attention[4:7, 2:8] = 1, 5
    tokens = torch.eye(2)[kinds.flatten()][None]
    ((box,),) = find_boxes(saliency_maps(NOISE, Patches(tokens, tokens, attention.view(1, -1)), SPEC), SPEC)
    assert box == approx((0.1, 0.2, 0.4, 0.8, 1.0))


@pytest.mark.parametrize(("shade", "expected"), [(0, [(0.3, 0.3, 0.7, 0.7)]), (243, [])], ids=["black", "faint"])
def test_on_a_plain_backdrop_the_pixels_give_the_outline_and_the_contrast(shade, expected):
    tokens, pixels = torch.zeros(SIDE, SIDE, 2), torch.full((1, 3, SIDE, SIDE), 255, dtype=torch.uint8)
    tokens[:, :, 0], tokens[4:16, 4:16, 1], pixels[:, :, 6:14, 6:14] = 1, 0.3, shade
    tokens = tokens.view(1, -1, 2)
    (boxes,) = find_boxes(saliency_maps(pixels, Patches(tokens, tokens, tokens[:, :, 1]), SPEC), SPEC)
    assert [box[:4] for box in boxes] == expected


def test_identical_patches_give_finite_maps_and_no_box():
    tokens = torch.ones(1, SIDE * SIDE, 8)
    maps = saliency_maps(NOISE, Patches(tokens, tokens, torch.zeros(1, SIDE * SIDE)), SPEC)
    assert torch.stack(maps).isfinite().all()
    assert find_boxes(maps, SPEC) == [[]]
