"""The check that every file passes at ingest: does it decode to the end, and what is it?"""

import hashlib
from typing import NamedTuple

from PIL import Image

from sentibank.images import phash
from sentibank.images.decode import MAX_MEGAPIXELS, BadImage, as_seen, opened, orientation

_PLACEHOLDER_MD5 = "880a7a58e05d3e83797f27573bb6d35c"
_PLACEHOLDER_PHASHES = (
    "f0b4a559da8ea553daac2d70d6839a5c8759d29ea75a529f2d715aa6ad5358a4",
    "f522d62adc8a74aa562ad62a7caad4a8d62974a25a229a1928d4aa558b7520d7",
)
_PLACEHOLDER_SIZE = (500, 374)


class StoredImage(NamedTuple):
    """A row of `images`. Width and height are the upright picture's."""

    image_id: str
    bytes: bytes
    format: str
    width: int
    height: int
    phash: str | None
    mode: str
    orientation: int


def examine(data: bytes, max_megapixels: float = MAX_MEGAPIXELS) -> StoredImage:
    """Raise `BadImage` unless `data` is a whole image. A JPEG is decoded in grey at up to an eighth of its size."""
    with opened(data, max_megapixels) as image:
        kind, mode, (width, height) = (
            {"MPO": "JPEG"}.get(image.format or "", image.format or ""),
            image.mode,
            image.size,
        )
        drafted = image.draft("L", (phash.SIDE + 8, phash.SIDE + 8))
        image.load()
        turn = orientation(image)
        if not drafted:
            width, height = image.size  # Some decoders turn the picture themselves as they load it.
        # A draft pads its last block, and the box leaves that out.
        box = drafted[1] if drafted and turn == 1 else None
        thumbnail = as_seen(image, "L").resize((phash.SIDE, phash.SIDE), Image.Resampling.BICUBIC, box)
    if turn >= 5:
        width, height = height, width
    signs, telling = phash.phash(thumbnail)
    if _is_flickr_placeholder(data, (width, height), signs):
        raise BadImage("gone", "Flickr's 'photo unavailable' image")
    return StoredImage(
        hashlib.sha256(data).hexdigest(), data, kind, width, height, signs if telling else None, mode, turn
    )


def _is_flickr_placeholder(data: bytes, size: tuple[int, int], signs: str) -> bool:
    if len(data) == 2051 and hashlib.md5(data, usedforsecurity=False).hexdigest() == _PLACEHOLDER_MD5:
        return True
    return size == _PLACEHOLDER_SIZE and any(phash.distance(signs, known) <= 32 for known in _PLACEHOLDER_PHASHES)
