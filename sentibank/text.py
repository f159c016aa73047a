"""Text files as people save them."""

import io
from typing import BinaryIO, TextIO

import chardet

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_SAMPLE_BYTES = 1 << 20


def open_text(stream: BinaryIO) -> TextIO:
    """Decode a seekable stream of UTF-8, UTF-16 or Windows-1252, leaving its line endings alone."""
    found = chardet.detect(stream.read(_SAMPLE_BYTES), include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding=found["encoding"] or "utf-8", newline="")
