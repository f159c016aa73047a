"""Small generated pictures, each unlike the others."""

import io

import numpy as np
from PIL import Image


def picture(seed, size=(96, 64)):
    blocks = np.random.default_rng(seed).integers(0, 256, (16, 16, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def jpeg(seed):
    return encoded(picture(seed))


def write_jpegs(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / f"{seed}.jpg").write_bytes(jpeg(seed))
    return folder


def turned(upright, orientation, format="JPEG"):
    """A file whose pixels need `orientation` applied to give `upright`."""
    turns = Image.Transpose
    undo = [turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM, turns.TRANSPOSE]
    undo += [turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(upright.transpose(undo[orientation - 2]) if orientation > 1 else upright, format, exif=exif)
