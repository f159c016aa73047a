"""From values to HTML. Every value is escaped, and the page's own policy lets it load and run nothing else."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2

from sentibank import __version__
from sentibank.lake import schemas
from sentibank.models.model import Model
from sentibank.report.photos import FLICKR_NOTICE, Photo

_TEMPLATES = files("sentibank.report") / "templates"


def render(template: str, model: Model, photos: Mapping[str, Photo], values: Mapping[str, Any]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sentibank.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": _percent, "signed": _signed, "phrase": _phrase}
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    environment.globals |= {
        "style": (_TEMPLATES / "page.css").read_text("utf-8"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "photos": photos,
        "flickr_notice": FLICKR_NOTICE if any(photo.from_flickr for photo in photos.values()) else None,
        "model_id": model.id,
        "version": __version__,
        "today": schemas.now().date(),
    }
    return environment.get_template(template).render(values).encode(errors="replace")


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "\N{MINUS SIGN}")


def _phrase(anp: str) -> str:
    return anp.replace("_", " ")
