"""A 256-bit perceptual hash: the signs of a grey thumbnail's 16 x 16 lowest frequencies.

Mirroring an image flips the sign of every odd horizontal frequency, so the mirror's hash is `hash ^ MIRROR` and needs
no column of its own.
"""

import numpy as np
from PIL import Image

SIDE = 32
MIRROR = np.packbits(np.tile([0, 1], 128))

_COSINES = np.cos(np.pi / SIDE * np.outer(np.arange(16), np.arange(SIDE) + 0.5)).astype(np.float32)
_FLAT_DEVIATION = 5.0
_ROUNDING_NOISE = 6.0
"""Rounding to whole grey levels alone gives coefficients with a median size of about 3."""


def phash(grey: Image.Image) -> tuple[str, bool]:
    """The hash of a SIDE x SIDE grey image in hex, and whether it tells this image from others.

    Flat images, stripes and gradients would all collide.
    """
    values = np.asarray(grey, dtype=np.float32)
    frequencies = _COSINES @ values @ _COSINES.T
    telling = values.std() >= _FLAT_DEVIATION and np.count_nonzero(np.abs(frequencies) > _ROUNDING_NOISE) >= 128
    return np.packbits(frequencies > 0).tobytes().hex(), bool(telling)


def distance(first: str, second: str) -> int:
    return (int(first, 16) ^ int(second, 16)).bit_count()
