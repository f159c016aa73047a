"""Keeps a scraped list from reaching internal addresses. Names are judged by what they resolve to."""

import ipaddress
import socket
import time
from contextlib import suppress

from aiohttp.abc import AbstractResolver, ResolveResult

from sentibank.images.decode import BadImage

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_INTERNAL_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".corp", ".home.arpa")
_CACHE_SECONDS, _CACHE_SIZE = 60.0, 10_000


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        inside = (
            ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else parsed.ipv4_mapped or parsed.sixtofour
        )
        if inside is None and (parsed.is_site_local or parsed.is_reserved):
            return False
        parsed = inside or parsed
    return parsed.is_global and not parsed.is_multicast


def _refusal(host: str) -> BadImage:
    return BadImage("refused", f"{host} is not a public address; --allow-private-hosts fetches it anyway")


class PublicOnly(AbstractResolver):
    """A resolver that refuses private answers. Connections use it too, so a name can't change its mind."""

    def __init__(self, resolver: AbstractResolver) -> None:
        self._resolver = resolver
        self._passed: dict[str, float] = {}

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        answers = await self._resolver.resolve(host, port, family)
        if not all(is_public(answer["host"]) for answer in answers):
            raise _refusal(host)
        return answers

    async def check(self, host: str, proxied: bool) -> None:
        """Judge the hosts that a connection wouldn't resolve: numeric ones, and those behind a proxy."""
        if address := _numeric(host):
            if not is_public(address):
                raise _refusal(host)
        elif proxied and self._passed.get(host, 0) < time.monotonic():
            if "." not in host.rstrip(".") or host.rstrip(".").endswith(_INTERNAL_ENDINGS):
                raise _refusal(host)
            with suppress(socket.gaierror):  # Behind a proxy there is often no name service, and it has the last word.
                await self.resolve(host)
            if len(self._passed) > _CACHE_SIZE:
                self._passed.clear()
            self._passed[host] = time.monotonic() + _CACHE_SECONDS

    async def close(self) -> None:
        await self._resolver.close()


def _numeric(host: str) -> str | None:
    """The address, if `host` is one in any spelling that the system accepts, such as 127.1 or 0x7f000001."""
    if ":" in host:
        return host
    try:
        return socket.inet_ntoa(socket.inet_aton(host.rstrip(".")))
    except (OSError, ValueError):
        return None
