"""Recall and false pairs on real photos, and the time for five million hashes: python -m benchmarks.near_duplicates"""

import io
import resource
import time

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.measure import DATA
from sentibank.images.examine import examine
from sentibank.images.grouping import leaders

EDITS = {
    "re-encoded at quality 50": (lambda photo: photo, 50),
    "halved": (lambda photo: photo.resize((photo.width // 2, photo.height // 2), Image.Resampling.LANCZOS), 85),
    "brightened by 20%": (lambda photo: ImageEnhance.Brightness(photo).enhance(1.2), 85),
    "mirrored": (ImageOps.mirror, 85),
}


def hashes(files: list[bytes]) -> np.ndarray:
    """An image with no hash gets a random one, which joins nothing."""
    found = (examine(data).phash or np.random.default_rng().bytes(32).hex() for data in files)
    return np.frombuffer(bytes.fromhex("".join(found)), np.uint8).reshape(-1, 32)


def edited(data: bytes, name: str) -> bytes:
    edit, quality = EDITS[name]
    edit(Image.open(io.BytesIO(data)).convert("RGB")).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def real_photos() -> None:
    paths = [path for folder in ("vso", "ecssd", "flickr8k") for path in sorted((DATA / folder).rglob("*.jpg"))][:1000]
    files = [path.read_bytes() for path in paths]
    originals = hashes(files)
    print(f"{len(files):,} photos fall into {len(set(leaders(originals))):,} groups")
    for name in EDITS:
        found = leaders(np.concatenate([originals, hashes([edited(data, name) for data in files])]))
        own, copies = found[: len(files)], found[len(files) :]
        wrong = (copies != own) & (copies != np.arange(len(files), len(found)))
        print(f"{name}: recall {np.mean(copies == own):.1%}, {wrong.sum()} grouped with another photo", flush=True)


def synthetic(count: int = 5_000_000, planted: int = 250_000) -> None:
    random = np.random.default_rng(0)
    values = random.integers(0, 256, (count, 32), np.uint8)
    values[-planted:] = values[:planted] ^ np.packbits(random.random((planted, 256), np.float32) < 16 / 256, axis=1)
    start = time.perf_counter()
    found = leaders(values)
    seconds, megabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    recall = np.mean(found[-planted:] == np.arange(planted))
    print(f"{count:,} hashes in {seconds:.0f} s and {megabytes:,.0f} MB; {recall:.2%} of copies 16 bits away found")


if __name__ == "__main__":
    real_photos()
    synthetic()
