"""Flickr searches as sources: `flickr:happy_dog`, or `flickr:@FILE` for every ANP of an ontology."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from typing import Any, Literal

from pydantic import Field, NonNegativeInt

from sentibank.errors import UsageError
from sentibank.ontology.anps import PLUTCHIK, normalise_name
from sentibank.settings import Settings
from sentibank.sources.flickr_api import FlickrApi, number
from sentibank.sources.listing import Listing, Row

PREFIX = "flickr:"
LICENSES = dict(
    enumerate(
        [
            "All rights reserved",
            *(f"CC {kind} 2.0" for kind in ("BY-NC-SA", "BY-NC", "BY-NC-ND", "BY", "BY-SA", "BY-ND")),
        ]
    )
)
LICENSES |= {7: "No known copyright restrictions", 8: "US government work", 9: "CC0", 10: "Public Domain Mark"}
LICENSES |= {
    n: f"CC {kind} 4.0" for n, kind in enumerate(("BY", "BY-SA", "BY-ND", "BY-NC", "BY-NC-SA", "BY-NC-ND"), 11)
}

_COLUMNS = ("anp", "photo_id", "owner", "owner_name", "title", "description", "tags", "license", "page_url", "uploaded")
_SIZES = ("url_m", "url_z", "url_c", "url_l", "url_n", "url_s")
_PER_PAGE = 500
_PAGES_PER_WINDOW = 6
"""A query gives at most 4,000 distinct photos, and then repeats them. A window stops well before."""

log = logging.getLogger(__name__)


class FlickrSettings(Settings):
    per_anp: int = Field(1000, ge=1, le=1_000_000)
    """The most photos that one run takes from one search, newest first."""
    match: Literal["tag", "text"] = "tag"
    licenses: tuple[NonNegativeInt, ...] = Field(tuple(range(1, 17)), min_length=1)
    """Flickr's licence ids. The default is Creative Commons and the public domain."""
    calls_per_hour: float = Field(3600, gt=0)


def open_searches(text: str, settings: FlickrSettings) -> list[Listing]:
    api = FlickrApi(settings.calls_per_hour)
    terms = _terms(text.removeprefix(PREFIX).strip())
    return [Listing(PREFIX + term, _COLUMNS, partial(_rows, api, settings, term), grows=True) for term in terms]


def _terms(text: str) -> list[str]:
    from sentibank.ontology.files import default_ontology, read_ontology

    if text == "@emotions":
        return list(PLUTCHIK)
    if text.startswith("@"):
        return [anp.name for anp in (default_ontology() if text == "@default" else read_ontology(text[1:]))]
    if not (term := normalise_name(text)):
        raise UsageError("Name what to search for, as in flickr:happy_dog, flickr:@default or flickr:@ontology.csv.")
    return [term]


def _rows(api: FlickrApi, settings: FlickrSettings, term: str, notes: dict[str, Any]) -> Iterator[Row]:
    """Photos uploaded since the last run. A search whose settings changed starts again."""
    query = {"tags": term.replace("_", "")} if settings.match == "tag" else {"text": term.replace("_", " ")}
    query |= {"license": ",".join(map(str, settings.licenses))}
    if notes.get("query") != query or notes["per_anp"] < settings.per_anp:
        notes.update(query=query, per_anp=settings.per_anp, newest=0, truncated_seconds=[])
    since = {"min_upload_date": notes["newest"]} if notes["newest"] else {}
    usable = (photo for photo in _newest_first(api, query | since, notes) if any(photo.get(size) for size in _SIZES))
    for photo in islice(usable, settings.per_anp):
        notes["newest"] = max(notes["newest"], number(photo.get("dateupload")))
        yield _row(photo, term if "_" in term else None)


def _newest_first(api: FlickrApi, query: dict[str, Any], notes: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Walk back in time, ending each window at the oldest upload that the one before it reached."""
    query = query | {"sort": "date-posted-desc", "media": "photos", "content_types": 0, "safe_search": 1}
    query |= {"per_page": _PER_PAGE, "extras": ",".join(("license,date_upload,owner_name,tags,description", *_SIZES))}
    seen: set[str] = set()
    end: int | None = None
    while True:
        window: dict[str, int] = {}
        for page in count(1):
            asked = query | {"page": page} | ({} if end is None else {"max_upload_date": end})
            photos, pages = api.search(asked)
            if not photos and page <= pages:  # Flickr sends an empty page now and then.
                photos, pages = api.search(asked)
            size = len(window)
            for photo in photos:
                window[photo_id := str(photo["id"])] = number(photo.get("dateupload"))
                if photo_id not in seen:
                    seen.add(photo_id)
                    yield photo
            if len(photos) < _PER_PAGE and page >= pages:
                return
            if len(window) == size or page == _PAGES_PER_WINDOW:
                break
        oldest = min(window.values(), default=0)
        if oldest <= 0 or (end is not None and oldest > end):
            return
        if oldest == end:
            log.warning("Flickr has more uploads in second %d than one search returns; the rest are skipped.", end)
            notes["truncated_seconds"].append(end)
        end = oldest - (oldest == end)


def _row(photo: dict[str, Any], anp: str | None) -> Row:
    description = photo.get("description")
    cells = [anp, photo["id"], photo.get("owner"), photo.get("ownername"), photo.get("title")]
    cells += [description.get("_content") if isinstance(description, dict) else description, photo.get("tags")]
    cells += [LICENSES.get(number(photo.get("license")), photo.get("license"))]
    cells += [f"https://www.flickr.com/photos/{photo.get('owner')}/{photo['id']}", photo.get("dateupload")]
    url = next(str(photo[size]) for size in _SIZES if photo.get(size))
    return Row(url, None, [None if cell is None else str(cell) for cell in cells])
