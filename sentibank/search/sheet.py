"""Hits as a contact sheet: a page like the report's, or one picture."""

from pathlib import PurePath
from typing import BinaryIO

import duckdb
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sentibank.errors import UsageError
from sentibank.lake.lake import Lake
from sentibank.models.model import Model
from sentibank.report import page
from sentibank.report.photos import FLICKR_NOTICE, PER_PAGE, Photo, look_up
from sentibank.search.queries import Query

_FORMATS = {".html": "HTML", ".htm": "HTML", ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MOST_HITS = 500
_COLUMNS, _SIDE, _GAP, _LINE = 5, 280, 14, 16


def sheet_format(location: str, limit: int) -> str:
    if limit > _MOST_HITS:
        raise UsageError(f"A sheet holds at most {_MOST_HITS} images. Lower --limit.")
    if (format := _FORMATS.get(PurePath(location).suffix.lower())) is None:
        raise UsageError("--sheet takes a name that ends in .html, .png or .jpg.")
    return format


def write_sheet(
    lake: Lake,
    connection: duckdb.DuckDBPyConnection,
    model: Model,
    query: Query,
    hits: pa.Table,
    format: str,
    sink: BinaryIO,
) -> None:
    photos = look_up(lake, connection, model, hits["image_id"].to_pylist())
    rows = hits.select(["rank", "score", "image_id", "region"]).to_pylist()
    photos |= {
        row["image_id"]: photos[row["image_id"]].boxed([{"corners": row["region"]}]) for row in rows if row["region"]
    }
    shown = [(f"{row['rank']}.  score {row['score']:.3g}", photos[row["image_id"]]) for row in rows]
    if format == "HTML":
        values = {"title": f"Search: {query.description}", "hits": shown}
        sink.write(page.render("sheet.html", model, photos, values))
    elif len(shown) > PER_PAGE and any(photo.from_flickr for photo in photos.values()):
        raise UsageError(f"Flickr allows {PER_PAGE} photos a page. Lower --limit, or write an .html sheet.")
    else:
        _picture(shown).save(sink, format, quality=90)


def _picture(shown: list[tuple[str, Photo]]) -> Image.Image:
    height, rows = _SIDE + 5 * _LINE + _GAP, -(-len(shown) // _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * (_SIDE + _GAP) + _GAP, rows * height + 2 * _GAP + _LINE), "white")
    font = ImageFont.load_default(12)
    for index, (caption, photo) in enumerate(shown):
        tile = Image.new("RGB", (_SIDE, height - _GAP), "white")
        tile.paste(ImageOps.pad(photo.thumbnail, (_SIDE, _SIDE), color="#f1efea"))
        lines = filter(None, [caption, photo.title, photo.owner, photo.license, photo.link])
        for number, line in enumerate(lines):
            ImageDraw.Draw(tile).text((0, _SIDE + 2 + number * _LINE), " ".join(line.split())[:99], "#222", font)
        sheet.paste(tile, (_GAP + index % _COLUMNS * (_SIDE + _GAP), _GAP + index // _COLUMNS * height))
    if any(photo.from_flickr for _, photo in shown):
        ImageDraw.Draw(sheet).text((_GAP, sheet.height - _GAP - _LINE), FLICKR_NOTICE, "#222", font)
    return sheet
