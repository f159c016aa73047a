"""Benchmark inputs: real Flickr photos, in several forms, made distinct by a few trailing bytes."""

import io
from functools import cache
from pathlib import Path

from PIL import Image

from benchmarks.measure import DATA

KINDS = ("flickr", "camera", "png", "mixed", "small")


@cache
def _originals(kind: str) -> list[bytes]:
    files = [path.read_bytes() for path in sorted((DATA / "vso" / "images").rglob("*.jpg"))]

    def saved(data: bytes, size: tuple[int, int] | None, format: str) -> bytes:
        image, buffer = Image.open(io.BytesIO(data)).convert("RGB"), io.BytesIO()
        (image.resize(size, Image.Resampling.LANCZOS) if size else image).save(buffer, format, quality=92)
        return buffer.getvalue()

    if kind == "camera":
        return [saved(data, (4000, 3000), "JPEG") for data in files[::20]]
    if kind == "png":
        return [saved(data, None, "PNG") for data in files[::5]]
    if kind == "small":
        return [saved(data, (64, 48), "JPEG") for data in files]
    if kind == "mixed":
        return [*files[:80], *_originals("png")[:10], *_originals("camera")[:2], *[files[0][:9000], b"<html>"] * 4]
    return files


def image(kind: str, number: int) -> bytes:
    files = _originals(kind)
    return files[number % len(files)] + number.to_bytes(8)


def write(folder: Path, kind: str, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(image(kind, number))
    return folder
