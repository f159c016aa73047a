"""Text files as people save them."""

import io
from typing import BinaryIO, TextIO

import chardet

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_SAMPLE_BYTES = 8 << 20


def open_text(stream: BinaryIO) -> TextIO:
    """Decode a seekable stream of UTF-8, UTF-16 or Windows-1252, leaving its line endings alone."""
    found = chardet.detect(stream.read(_SAMPLE_BYTES), include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)[
        "encoding"
    ]
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding="utf-8" if found in (None, "ascii") else found, newline="")
