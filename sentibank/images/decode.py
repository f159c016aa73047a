"""Bytes to the picture that a person sees: upright, RGB, first frame, transparency on white."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # `opened` applies the caller's limit instead.

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_MEGAPIXELS = 120.0

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

warnings.filterwarnings("ignore", module=r"PIL\.")  # Odd metadata is common and changes no pixel.


class BadImage(Exception):
    """A file that can't be scored, with the status that its photo gets."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return self.reason


@contextmanager
def opened(data: bytes, max_megapixels: float = float("inf")) -> Iterator[Image.Image]:
    """Read the header. Whatever a decoder raises inside the block becomes a `BadImage`."""
    if not data:
        raise BadImage("unreadable", "the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > max_megapixels * 1e6:
            raise BadImage(
                "too_large", f"{image.width} x {image.height} is over {max_megapixels:g} megapixels (--max-megapixels)"
            )
        yield image
    except UnidentifiedImageError:
        kind = "HTML, not an image" if data[:256].lstrip().startswith(b"<") else "not an image in a known format"
        raise BadImage("unreadable", kind) from None
    except BadImage:
        raise
    except Exception as error:
        raise BadImage("unreadable", f"damaged image: {error}") from error


def decode(data: bytes, at_least: int | None = None, max_megapixels: float = float("inf")) -> Image.Image:
    """Decode a file. With `at_least`, a large JPEG may come back smaller, but with no side below that."""
    with opened(data, max_megapixels) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return as_seen(image)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 (upright) to 8. Viewers ignore damaged EXIF, and so does this."""
    with suppress(Exception):
        if (value := image.getexif().get(ExifTags.Base.Orientation)) in _UPRIGHT:
            return int(value)
    return 1


def as_seen(image: Image.Image, mode: str = "RGB") -> Image.Image:
    """Any Pillow image as an upright 8-bit one on white, with no metadata left to apply twice."""
    image.load()
    turn = _UPRIGHT.get(orientation(image))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # A broken profile leaves the plain conversion below.
            profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert(mode)
    image.info = {}
    return image if turn is None else image.transpose(turn)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    whites = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((white for white in whites if values.max() <= white), values.max())
    grey = np.clip(values * (255 / white), 0, 255).round().astype(np.uint8)
    grey[values == image.info.get("transparency", -1)] = 255
    return Image.fromarray(grey)
