import pytest
import torch

from sentibank.training.augmentation import Draws, Dropout, RandomCrop, RandomZoom

PIXELS = torch.arange(3 * 8 * 8.0).view(1, 3, 8, 8).repeat(400, 1, 1, 1)


def draws(share=range(400), step=0):
    made = Draws(0, 400, share, torch.device("cpu"))
    made.start(step)
    return made


def test_crops_are_every_patch_and_its_mirror_image_and_the_centre_at_test_time():
    patches = [PIXELS[0, :, top : top + 6, left : left + 6] for top in range(3) for left in range(3)]
    expected = {tuple(side.flatten().tolist()) for patch in patches for side in (patch, patch.flip(-1))}
    crop = RandomCrop(6, draws())
    assert {tuple(patch.flatten().tolist()) for patch in crop(PIXELS)} == expected
    assert crop.eval()(PIXELS)[0].equal(patches[4])


def test_zooms_stay_upright_and_half_are_mirrored():
    zoomed = RandomZoom(draws())(PIXELS.to(torch.uint8))[:, 0]
    assert (zoomed.diff(dim=1) > 0).all()
    assert (zoomed[:, 0, 0] > zoomed[:, 0, -1]).float().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("make", "inputs"),
    [(lambda d: RandomCrop(6, d), PIXELS), (RandomZoom, PIXELS), (lambda d: Dropout(0.5, d), PIXELS.flatten(1))],
)
def test_an_examples_luck_depends_on_the_step_and_not_on_its_worker(make, inputs):
    whole = make(draws())(inputs)
    torch.testing.assert_close(make(draws(range(100, 400)))(inputs[100:]), whole[100:])
    assert not make(draws(step=1))(inputs).equal(whole)
