import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from sentibank.images.examine import examine
from sentibank.images.grouping import THRESHOLD, leaders
from sentibank.images.phash import MIRROR, distance
from tests.support import PHOTOS
from tests.support.pictures import encoded

EDITS = {
    "re-encoded": lambda photo: encoded(photo, quality=40),
    "as PNG": lambda photo: encoded(photo, "PNG"),
    "halved": lambda photo: encoded(photo.reduce(2)),
    "brightened": lambda photo: encoded(ImageEnhance.Brightness(photo).enhance(1.2)),
    "mirrored": lambda photo: encoded(ImageOps.mirror(photo)),
}


def flipped(value, bits):
    return np.packbits(np.unpackbits(value) ^ np.isin(np.arange(256), bits))


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_joins_its_original_and_no_other(edit):
    photos = [path for path in PHOTOS if path.stem in ("astronaut", "cat", "coffee", "coins", "photographer", "rocket")]
    files = [path.read_bytes() for path in photos] + [EDITS[edit](Image.open(path)) for path in photos]
    hashes = np.array([list(bytes.fromhex(examine(data).phash)) for data in files], np.uint8)
    assert leaders(hashes).tolist() == [*range(6), *range(6)]


def test_flat_images_and_gradients_have_no_hash():
    for image in (Image.new("RGB", (99, 99), "teal"), Image.linear_gradient("L"), Image.radial_gradient("L")):
        assert examine(encoded(image, "PNG")).phash is None


def test_a_chain_of_small_steps_does_not_become_one_group():
    start = np.random.default_rng(0).integers(0, 256, 32, np.uint8)
    chain = np.array([flipped(start, range(8 * step)) for step in range(12)])
    assert leaders(chain).tolist() == [0] * 5 + [5] * 5 + [10] * 2


def test_known_leaders_keep_their_groups_and_the_nearest_one_wins():
    first = np.random.default_rng(1).integers(0, 256, 32, np.uint8)
    hashes = np.array([first, flipped(first, range(20)), flipped(first, range(15)), first ^ MIRROR])
    assert leaders(hashes, known=2).tolist() == [0, 1, 1, 0]


def test_a_huge_crowd_of_copies_is_one_group():
    first = np.arange(32, dtype=np.uint8)
    assert not leaders(np.tile(first, (3000, 1))).any()
    assert not leaders(np.array([flipped(first, divmod(number // 2, 256)) for number in range(3000)])).any()


def test_equal_hashes_stay_together_though_a_nearer_group_starts_between_them():
    first = np.random.default_rng(2).integers(0, 256, 32, np.uint8)
    member, other = flipped(first, range(30)), flipped(first, range(40))
    assert leaders(np.array([first, member, other, member])).tolist() == [0, 0, 2, 0]


def test_hashes_of_the_same_words_in_another_order_stay_apart():
    first = np.random.default_rng(3).integers(0, 256, 32, np.uint8)
    assert leaders(np.array([first, np.roll(first, 8), np.roll(first, 8)])).tolist() == [0, 1, 1]


@given(st.integers(0, 2**32), st.integers(0, 30))
def test_every_member_is_within_the_threshold_of_its_leader(seed, known):
    random = np.random.default_rng(seed)
    centres = random.integers(0, 2, (5, 256), np.uint8)
    hashes = np.packbits(centres[random.integers(0, 5, 60)] ^ (random.random((60, 256)) < 0.06), axis=1)
    found = leaders(hashes, known)
    assert (found[found] == found).all()
    assert found[:known].tolist() == list(range(known))
    assert all(
        distance(own.tobytes().hex(), hashes[leader].tobytes().hex()) <= THRESHOLD
        for own, leader in zip(hashes, found, strict=True)
    )
