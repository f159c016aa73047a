"""Fetch one URL's bytes, or say truthfully why not."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from sentibank.download.addresses import Proxies, parse
from sentibank.download.budget import Share
from sentibank.download.guard import PublicOnly
from sentibank.download.outage import Outages
from sentibank.download.pacing import Pacing
from sentibank.download.settings import DownloadSettings
from sentibank.download.urls import USER_AGENT, limited_as
from sentibank.images.decode import BadImage

_ATTEMPTS, _THROTTLED_ATTEMPTS, _REDIRECTS = 3, 8, 10
_FIRST_BACKOFF_SECONDS = 0.5
_REFRESH_SECONDS = 0.25


class NotTried(BadImage):
    """The host was out, or had asked for a long pause, before this image had its chance."""


class _Passing(BadImage):
    """A failure that another attempt may not meet."""

    throttled = False


class Downloader:
    """Keeps connections alive between calls. Make and use it inside one event loop."""

    def __init__(
        self, settings: DownloadSettings, max_bytes: int, pacer: Pacing, resolver: AbstractResolver | None = None
    ) -> None:
        self._settings, self._max_bytes, self._pacer = settings, max_bytes, pacer
        resolver = resolver or aiohttp.ThreadedResolver()
        self._guard = None if settings.allow_private_hosts else PublicOnly(resolver)
        self._direct, self._proxied = _session(self._guard or resolver), _session(resolver)
        self._proxies = Proxies()
        self._limited: set[str] = set()
        self._refusing: set[str] = set()
        self._refresh: asyncio.Task[None] | None = None
        self._refreshed_at = float("-inf")
        self._outages = Outages()

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()

    async def fetch(self, source: str, share: Share) -> bytes:
        """The body at `source`. Any failure is a `BadImage` with the photo's status."""
        url = parse(source)
        host = limited_as(url.raw_host or "")
        if self._outages.is_out(host):
            raise NotTried("retry", f"not tried: nearly every download from {host} was failing")
        try:
            body = await self._with_retries(url, share)
        except BadImage as error:
            if not isinstance(error, NotTried):
                self._outages.record(host, answered=error.status != "retry")
            raise
        self._outages.record(host, answered=True)
        return body

    async def _with_retries(self, url: URL, share: Share) -> bytes:
        try:
            async with asyncio.timeout(self._settings.deadline) as deadline:
                attempt = 0
                while True:
                    try:
                        return await self._follow(url, share, deadline)
                    except _Passing as error:
                        attempt += 1
                        backoff = _FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
                        pause, most = (0, _THROTTLED_ATTEMPTS) if error.throttled else (backoff, _ATTEMPTS)
                        if attempt >= most or pause > _left(deadline):
                            raise
                        await asyncio.sleep(pause)
        except TimeoutError:
            raise BadImage("retry", f"no whole answer within {self._settings.deadline:g} s (--deadline)") from None

    async def _follow(self, url: URL, share: Share, deadline: asyncio.Timeout) -> bytes:
        """One attempt. Redirects are followed here, so that each hop is guarded and paced."""
        for _ in range(_REDIRECTS + 1):
            if url.name.startswith("photo_unavailable"):
                raise BadImage("gone", "redirected to Flickr's 'photo unavailable' image")
            host, proxy = url.raw_host or "", self._proxies.of(url)
            try:
                if self._guard:
                    await self._guard.check(host, proxied=proxy is not None)
                await self._wait_turn(limited_as(host), deadline)
                session = self._proxied if proxy else self._direct
                async with session.get(url, proxy=proxy, allow_redirects=False) as reply:
                    if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
                        await self._check_status(reply, limited_as(host))
                        return await self._body(reply, share, deadline)
                    url = parse(reply.headers["Location"], url)
            except aiohttp.ClientPayloadError:
                raise _Passing("unreadable", "the body was cut short") from None
            except aiohttp.ClientConnectorCertificateError:
                raise BadImage("retry", f"the TLS certificate of {host} isn't trusted here") from None
            except aiohttp.ClientConnectorDNSError:
                raise _Passing("retry", f"the name {host} doesn't resolve") from None
            except ValueError:
                raise BadImage("unreadable", "not a valid URL") from None
            except (aiohttp.ClientError, OSError) as error:  # Its text could hold a proxy's password.
                raise _Passing("retry", f"the connection failed ({type(error).__name__})") from None
        raise BadImage("unreadable", f"more than {_REDIRECTS} redirects")

    async def _wait_turn(self, host: str, deadline: asyncio.Timeout) -> None:
        if self._settings.rate is None:
            if self._refresh is None or (
                self._refresh.done() and time.monotonic() > self._refreshed_at + _REFRESH_SECONDS
            ):
                self._refresh = asyncio.create_task(self._learn_limited_hosts())
            if not self._limited:
                await asyncio.shield(self._refresh)
            if host not in self._limited:
                return
        with _paused(deadline) as left:
            if not await self._pacer.wait_turn(host, left):
                raise NotTried("retry", f"{host} kept asking for a pause (429 or Retry-After) beyond the deadline")

    async def _learn_limited_hosts(self) -> None:
        """Hosts with no limit cost no round trip per request; another worker's 429 arrives here instead."""
        self._limited.update(await self._pacer.limited_hosts())
        self._refreshed_at = time.monotonic()

    async def _check_status(self, reply: aiohttp.ClientResponse, host: str) -> None:
        if host in self._refusing and reply.status != 429 and reply.status < 500:
            self._refusing.discard(host)
            await self._pacer.answered(host)
        if reply.status == 200:
            return
        reason, pause = f"HTTP {reply.status}", _retry_after(reply.headers.get("Retry-After"))
        if reply.status in (404, 410):
            raise BadImage("gone", reason)
        if reply.status not in (407, 408, 425, 429) and reply.status < 500:
            raise BadImage("refused" if reply.status >= 400 else "unreadable", reason)
        error = _Passing("retry", reason)
        if reply.status == 429 or pause is not None:
            error.throttled = True
            self._limited.add(host)
            self._refusing.add(host)
            await self._pacer.slow_down(host, _FIRST_BACKOFF_SECONDS if pause is None else pause)
        raise error

    async def _body(self, reply: aiohttp.ClientResponse, share: Share, deadline: asyncio.Timeout) -> bytes:
        size, chunks, announced = 0, [], reply.content_length or 0
        if announced <= self._max_bytes:
            async for chunk, _ in reply.content.iter_chunks():
                chunks.append(chunk)
                if (size := size + len(chunk)) > self._max_bytes:
                    break
                if not share.covers(max(size, announced)):
                    with _paused(deadline):
                        await share.take(announced if size <= announced else self._max_bytes)
            else:
                return b"".join(chunks)
        raise too_many_bytes(self._max_bytes)


def too_many_bytes(limit: int) -> BadImage:
    return BadImage("too_large", f"the file is over {limit / 1e6:g} MB (--max-megabytes)")


def _session(resolver: AbstractResolver) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=resolver, limit=0, ttl_dns_cache=60),
        headers={"User-Agent": USER_AGENT, "Accept": "image/*,*/*;q=0.5"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        read_bufsize=1 << 20,
    )


def _left(deadline: asyncio.Timeout) -> float:
    return (deadline.when() or 0) - asyncio.get_running_loop().time()


@contextmanager
def _paused(deadline: asyncio.Timeout) -> Iterator[float]:
    """Time in one of our own queues is not the host's. Gives the seconds that are left."""
    left = _left(deadline)
    deadline.reschedule(None)
    yield left
    deadline.reschedule(asyncio.get_running_loop().time() + left)


def _retry_after(value: str | None) -> float | None:
    """Seconds to wait, from a number or an HTTP date."""
    if value is None:
        return None
    try:
        return (
            float(value) if value[:1].isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError):
        return None
