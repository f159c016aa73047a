"""Where a request goes: its URL, sent as it was typed, and the proxy that the environment names for it."""

import re
import urllib.request
from urllib.parse import quote, urljoin, urlsplit

from yarl import URL

from sentibank.errors import UsageError
from sentibank.images.decode import BadImage

_LEGAL = "%/:?=&~+!$,;'@()*[]|"
_BARE_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


def parse(text: str, base: URL | None = None) -> URL:
    """Only what can't be sent is escaped. A signed URL would not survive being normalised."""

    def escaped(part: str) -> str:
        return quote(_BARE_PERCENT.sub("%25", part), _LEGAL, errors="surrogateescape")

    try:
        parts = urlsplit(urljoin(str(base), text) if base else text)
        if parts.scheme not in ("http", "https"):
            reason = f"only http(s) is fetched, with or without --allow-private-hosts, not {parts.scheme}"
            raise BadImage("refused", reason)
        origin = URL(f"{parts.scheme}://{parts.netloc}")
        if origin.raw_host and origin.port:
            return URL(f"{origin}{escaped(parts.path)}{'?' * bool(parts.query)}{escaped(parts.query)}", encoded=True)
    except ValueError:
        pass
    raise BadImage("unreadable", "not a valid URL")


class Proxies:
    """Read once. aiohttp's own support reads the environment for every request, and also sends `.netrc` passwords."""

    def __init__(self) -> None:
        self._environment = urllib.request.getproxies_environment()
        self._by_scheme: dict[str, URL] = {}
        for scheme in ("http", "https"):
            if text := self._environment.get(scheme) or self._environment.get("all"):
                try:
                    self._by_scheme[scheme] = parse(text if "://" in text else f"http://{text}")
                except BadImage:
                    raise UsageError(
                        f"The proxy for {scheme} is not a valid http(s) URL. Check {scheme}_proxy."
                    ) from None

    def of(self, url: URL) -> URL | None:
        proxy, host = self._by_scheme.get(url.scheme), f"{url.raw_host}:{url.port}"
        return None if proxy and urllib.request.proxy_bypass_environment(host, self._environment) else proxy  # type: ignore[attr-defined]
