"""The one definition of a model's input, shared by scoring, training and the Python API.

An image is squashed to a square of `size`, ignoring its aspect ratio, with an antialiased bilinear filter. It stays
uint8 RGB: cropping and normalising belong to each backbone, where they run on the model's device.
"""

import numpy as np
from PIL import Image

from sentibank.images.decode import decode

VERSION = 1
"""Part of every model id. Raise it with any change that moves pixels."""


def squash(image: Image.Image, size: int) -> np.ndarray:
    """An RGB image as a (3, size, size) uint8 array."""
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR)).transpose(2, 0, 1)


def pixels(data: bytes, size: int) -> np.ndarray:
    """A file as a (3, size, size) uint8 array. Camera JPEGs are decoded at a scale that is still twice `size`."""
    return squash(decode(data, at_least=2 * size), size)
