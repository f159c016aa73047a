"""All that a page shows of an image: a thumbnail, its scores, and the credit that it is owed."""

import base64
import io
import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

import duckdb
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sentibank.download.urls import photo_key
from sentibank.images.decode import decode
from sentibank.lake import lookup
from sentibank.lake.lake import Lake
from sentibank.models.model import Model
from sentibank.sources.listing import URL

PER_PAGE = 30
"""The most photos that Flickr's terms allow on a page."""
FLICKR_NOTICE = "This product uses the Flickr API but is not endorsed or certified by SmugMug, Inc."

_SIDE, _QUALITY = 320, 55
_CARD, _BOX_COLOUR = (320, 240), "#ffd21f"
_SHOWN_ANPS = 4
_LONGEST_TEXT = 200
_WEB_LINK = re.compile(r"https?://[^\s]+", re.I)
_FLICKR_PAGE = re.compile(r"https?://(www\.)?flickr\.com/", re.I)


@dataclass(frozen=True)
class Photo:
    thumbnail: Image.Image
    """Upright and uncropped."""
    title: str
    owner: str | None
    license: str | None
    link: str | None
    from_flickr: bool
    sentiment: float
    polarity: str
    emotion: str | None
    anps: list[tuple[str, float, float]]
    """The name, probability and sentiment of its likeliest pairs."""

    def boxed(self, boxes: Iterable[dict[str, Any]]) -> "Photo":
        """With each box's `corners` and `label` drawn, and padded so that a card crops none of them."""
        picture = ImageOps.contain(self.thumbnail, _CARD)
        draw, font = ImageDraw.Draw(picture), ImageFont.load_default(20)
        for box in boxes:
            corners = [share * side for share, side in zip(box["corners"], picture.size * 2, strict=True)]
            draw.rectangle(corners, outline=_BOX_COLOUR, width=4)
            if label := box.get("label"):
                place = (corners[0] + 4, corners[1])
                draw.rectangle(draw.textbbox(place, label, font, stroke_width=4), fill=_BOX_COLOUR)
                draw.text(place, label, "black", font)
        return replace(self, thumbnail=ImageOps.pad(picture, _CARD, color="#2e363b"))

    @cached_property
    def data_url(self) -> str:
        return data_url(self.thumbnail)


def data_url(picture: Image.Image) -> str:
    picture.save(buffer := io.BytesIO(), "WEBP", quality=_QUALITY)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def look_up(lake: Lake, connection: duckdb.DuckDBPyConnection, model: Model, ids: Collection[str]) -> dict[str, Photo]:
    connection.register("wanted", pa.table({"image_id": pa.array(list(ids), pa.string())}))
    named = "owner_name" in map(str.lower, connection.table("inputs").columns)
    rows = connection.sql(
        f"""WITH credits AS (
            SELECT image_id, source, title, owner, license, page_url FROM photos SEMI JOIN wanted USING (image_id)
        )
        SELECT credits.*, {"owner_name" if named else "NULL"} AS owner_name, scores.sentiment, scores.polarity,
            scores.emotion, scores.top_anps, scores.top_probs
        FROM credits JOIN scores ON scores.image_id = credits.image_id JOIN inputs ON inputs.source = credits.source
        ORDER BY inputs.list DESC, inputs.row DESC"""
    ).to_arrow_table()
    # Of several sources for one image the last here wins: one on Flickr, one with an owner, the first in its list.
    ordered = sorted(rows.to_pylist(), key=lambda row: (_flickr_link(row) is not None, row["owner"] is not None))
    best, values = {row["image_id"]: row for row in ordered}, {anp.name: anp.sentiment for anp in model.head.anps}
    return {image_id: _photo(best[image_id], picture, values) for image_id, picture in thumbnails(lake, ids).items()}


def thumbnails(lake: Lake, ids: Collection[str], side: int = _SIDE) -> dict[str, Image.Image]:
    def shrink(data: bytes) -> Image.Image:
        image = decode(data, at_least=side)
        image.thumbnail((side, side))
        return image

    def of_shard(shard: str) -> dict[str, Image.Image]:
        return {image_id: shrink(data) for image_id, data in lookup.originals(lake, shard, places[shard])}

    places = lookup.locate(lake, "images", ids)
    with ThreadPoolExecutor(4) as pool:
        return {image_id: image for found in pool.map(of_shard, places) for image_id, image in found.items()}


def _photo(row: dict[str, Any], thumbnail: Image.Image, values: dict[str, float]) -> Photo:
    flickr, page = _flickr_link(row), row["page_url"] or ""
    owner = row["owner_name"] or row["owner"] or ("Owner not recorded" if flickr else None)
    licence = row["license"] or ("licence not recorded" if flickr else None)
    anps = zip(row["top_anps"][:_SHOWN_ANPS], row["top_probs"], strict=False)
    return Photo(
        thumbnail=thumbnail,
        title=(row["title"] or _file_name(row["source"]))[:_LONGEST_TEXT],
        owner=owner and owner[:_LONGEST_TEXT],
        license=licence and licence[:_LONGEST_TEXT],
        link=flickr or (page if _WEB_LINK.fullmatch(page) else None),
        from_flickr=flickr is not None,
        sentiment=row["sentiment"],
        polarity=row["polarity"],
        emotion=row["emotion"],
        anps=[(name, probability, values[name]) for name, probability in anps],
    )


def _flickr_link(row: dict[str, Any]) -> str | None:
    """The photo's page. Flickr finds it from the id alone, where a list gave only the file."""
    if _FLICKR_PAGE.match(row["page_url"] or ""):
        return row["page_url"]
    key = photo_key(row["source"])
    return None if key == row["source"] else f"https://www.flickr.com/photo.gne?id={key.removeprefix('flickr:')}"


def _file_name(source: str) -> str:
    """A report is passed around, so it shows no folder, and no password or signature of a URL."""
    path = unquote(urlsplit(source).path) if URL.match(source) else source
    return path.rpartition("/")[2] or "untitled"
