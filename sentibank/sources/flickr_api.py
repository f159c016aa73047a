"""Calls to flickr.photos.search, within the hourly quota. The key is read here and goes nowhere but to Flickr."""

import json
import os
import time
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

from sentibank.download.urls import USER_AGENT
from sentibank.errors import SentibankError, UsageError

ENDPOINT = "https://api.flickr.com/services/rest/"
_PASSING_CODES = (0, 10, 105, 201)
_ATTEMPTS = 6


class FlickrApi:
    def __init__(self, calls_per_hour: float) -> None:
        self._key = os.environ.get("FLICKR_API_KEY", "").strip()
        if not self._key:
            raise UsageError("A flickr: source needs an API key. Put it in the environment as FLICKR_API_KEY.")
        self._endpoint = os.environ.get("FLICKR_API_ENDPOINT", ENDPOINT)
        self._spacing, self._next_call = 3600 / calls_per_hour, 0.0

    def search(self, query: dict[str, Any]) -> tuple[list[dict[str, Any]], int]:
        """One page of photos, and the number of pages that Flickr claims."""
        for attempt in range(_ATTEMPTS):
            time.sleep(max(0.0, self._next_call - time.monotonic()))
            self._next_call = time.monotonic() + self._spacing
            try:
                return parse_page(self._get(query))
            except HTTPError as error:
                if error.code != 429 and error.code < 500:
                    raise SentibankError(f"Flickr's API answered HTTP {error.code}.") from None
                problem = f"HTTP {error.code}"
                self._next_call += min(number(error.headers.get("Retry-After")), 3600)
            except (OSError, HTTPException, ValueError) as error:
                problem = str(error)
            except SentibankError as error:
                raise SentibankError(self._redacted(str(error))) from None
            self._next_call += self._spacing * (2**attempt - 1)
        raise SentibankError(f"Flickr's API failed {_ATTEMPTS} times running ({self._redacted(problem)}). Try later.")

    def _get(self, query: dict[str, Any]) -> bytes:
        call = {"method": "flickr.photos.search", "api_key": self._key, "format": "json", "nojsoncallback": 1}
        request = urllib.request.Request(
            f"{self._endpoint}?{urlencode(call | query)}", headers={"User-Agent": USER_AGENT}
        )
        with urllib.request.build_opener().open(request, timeout=60) as reply:
            return reply.read(64 << 20)

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "<key>")


def parse_page(body: bytes) -> tuple[list[dict[str, Any]], int]:
    """Raise `ValueError` for a reply that is worth asking for again, and `SentibankError` for a lasting refusal."""
    try:
        reply = json.loads(body)
        if reply["stat"] == "ok":
            photos = [photo for photo in reply["photos"]["photo"] if isinstance(photo, dict) and photo.get("id")]
            return photos, number(reply["photos"].get("pages"))
        code, message = number(reply.get("code")), str(reply.get("message"))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ValueError("a reply that is not Flickr's JSON") from None
    if code in _PASSING_CODES:
        raise ValueError(f"code {code}: {message}")
    hint = " Check FLICKR_API_KEY." if code == 100 else ""
    raise SentibankError(f"Flickr refused the search with code {code}: {message.rstrip('.')}.{hint}")


def number(value: Any) -> int:
    """Flickr sends one field as 0, "0" or "", even within a page."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return 0
