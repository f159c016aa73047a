"""What a URL says before it is fetched: which host pays for it, and which photo it names.

The patterns run in Python and in DuckDB alike.
"""

import re

from sentibank import __version__

USER_AGENT = f"DeepSentiBank/{__version__} (image sentiment research)"

FLICKR_HOST = "staticflickr.com"
"""Stands for all of Flickr's image hosts, which share one rate limit."""

FLICKR_PHOTO = r"(?i)^https?://(?:[a-z0-9-]+\.)*static\.?flickr\.com/(?:\d+/)+(\d+)_[0-9a-z]+(?:_([0-9a-z]+))?\."
"""Its groups are the photo id and the size letter."""

_flickr_photo = re.compile(FLICKR_PHOTO)
_flickr_host = re.compile(r"(.+\.)?static\.?flickr\.com\.?")


def photo_key(source: str) -> str:
    """Equal for two sources that are known to name one photo."""
    match = _flickr_photo.match(source)
    return f"flickr:{match[1]}" if match else source


def limited_as(host: str) -> str:
    """The name under which requests to `host` are counted."""
    return FLICKR_HOST if _flickr_host.fullmatch(host) else host


def without_secrets(text: str) -> str:
    """Text in which no URL has its password or its query."""
    return re.sub(r'(?<=://)[^/@\s"]+@|(?<=\?)[^\s"]*=[^\s"]*', "", text)
