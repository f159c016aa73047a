"""On a test cluster's path, this makes marked files kill whichever process decodes them."""

import os
import sys

from PIL import Image

_open = Image.open


def _open_or_crash(file, *arguments, **options):
    data = file.getvalue() if hasattr(file, "getvalue") else b""
    scoring = sys._getframe(3).f_code.co_name == "decode"
    if data.endswith(b"CRASH") or (data.endswith(b"CRASH WHEN SCORED") and scoring):
        os._exit(139)
    return _open(file, *arguments, **options)


Image.open = _open_or_crash
