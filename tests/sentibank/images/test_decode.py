import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sentibank.images.decode import BadImage, decode
from sentibank.images.examine import examine
from sentibank.images.preprocess import pixels
from tests.support import PHOTOS
from tests.support.pictures import encoded, jpeg, picture, turned


def gap(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"])
def test_every_format_is_known_by_content(format):
    photo = Image.open(PHOTOS[0]).resize((160, 120))
    data = encoded(photo, format)
    assert examine(data)[2:5] == (format, 160, 120)
    assert gap(decode(data), photo) < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(format, orientation):
    upright = picture(1, (192, 128))
    data = turned(upright, orientation, format)
    assert gap(decode(data), upright) < 10
    assert examine(data)[3:5] == (192, 128)


def test_transparency_lies_on_white():
    clear = Image.new("RGBA", (8, 8), (0, 0, 0, 0))
    for data in (encoded(clear, "PNG"), encoded(clear.convert("LA"), "PNG"), encoded(clear, "GIF")):
        assert decode(data).getpixel((0, 0)) == (255, 255, 255)


def test_deep_grey_is_scaled_and_not_clipped():
    sixteen = Image.fromarray(np.full((8, 8), 128 * 257, np.uint16))
    floats = Image.fromarray(np.full((8, 8), 128 / 255, np.float32))
    for data in (encoded(sixteen, "PNG"), encoded(sixteen, "TIFF"), encoded(floats, "TIFF")):
        assert decode(data).getpixel((0, 0)) == (128, 128, 128)


def test_cmyk_keeps_its_colours_and_an_animation_gives_its_first_frame():
    red, blue = Image.new("RGB", (16, 16), "red"), Image.new("RGB", (16, 16), "blue")
    assert gap(decode(encoded(red.convert("CMYK"))), red) < 2
    assert gap(decode(encoded(red, "GIF", save_all=True, append_images=[blue])), red) == 0


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<!doctype html><p>Sorry", "HTML"),
        (b"plain words", "not an image"),
        (PHOTOS[0].read_bytes()[:9000], "truncated"),
        (encoded(picture(1), "PNG")[:2000], "truncated"),
    ],
    ids=["empty", "html", "text", "jpeg", "png"],
)
def test_a_bad_file_is_unreadable_with_a_reason(data, reason):
    with pytest.raises(BadImage, match=reason) as caught:
        examine(data)
    assert caught.value.status == "unreadable"


def test_too_many_pixels_are_refused_from_the_header():
    header_only = encoded(Image.new("1", (12_000, 11_000)), "PNG")[:200]
    with pytest.raises(BadImage, match="120 megapixels") as caught:
        examine(header_only)
    assert caught.value.status == "too_large"


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "BMP"]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255))),
)
def test_a_damaged_file_is_either_refused_or_can_be_scored(format, edits):
    data = bytearray(encoded(picture(2), format))
    for position, value in edits:
        data[position] = value
    try:
        examine(bytes(data), max_megapixels=1)
    except BadImage as error:
        assert error.status in ("unreadable", "too_large")
    else:
        assert pixels(bytes(data), 32).shape == (3, 32, 32)


def test_flickrs_placeholders_are_gone_and_a_white_card_is_not(shared):
    files = list((shared / "flickr").glob("unavailable*"))
    assert len(files) == 2
    for file in files:
        for data in (file.read_bytes(), encoded(Image.open(file).convert("RGB"), "PNG")):
            with pytest.raises(BadImage, match="unavailable"):
                examine(data)
    card = Image.new("RGB", (500, 374), "white")
    card.paste(decode(jpeg(1)), (200, 150))
    assert examine(encoded(card)).width == 500
