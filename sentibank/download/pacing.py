"""One rate limit per host. A single `Pacer` serves every worker, so the limit holds across a cluster."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sentibank.download.urls import FLICKR_HOST, limited_as

FLICKR_RATE = 10.0
_RATE_AFTER_FIRST_429 = 50.0
_SLOWEST_RATE = 1.0
_RECOVERY = 0.1
"""Requests a second that a slowed host regains with each request that it is sent."""


class Pacing(Protocol):
    """A `Pacer`, wherever it lives."""

    async def limited_hosts(self) -> list[str]: ...
    async def wait_turn(self, host: str, patience: float) -> bool: ...
    async def slow_down(self, host: str, pause: float) -> None: ...
    async def answered(self, host: str) -> None: ...


@dataclass
class _Host:
    ceiling: float
    rate: float
    next_turn: float = 0.0
    paused_until: float = 0.0
    refusing_since: float | None = None
    slowed_at: float = float("-inf")
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)


class Pacer:
    """Spaces out requests evenly. Hosts have no limit until they answer 429, apart from Flickr's and those given."""

    def __init__(self, rate: float | None, host_rates: Mapping[str, float]) -> None:
        self._rate = rate
        rates = {FLICKR_HOST: min(FLICKR_RATE, rate or FLICKR_RATE)} | {
            limited_as(host.lower()): limit for host, limit in host_rates.items()
        }
        self._hosts = {host: _Host(limit, limit) for host, limit in rates.items()}

    async def limited_hosts(self) -> list[str]:
        """The hosts that need `wait_turn` when there is no rate for all."""
        return list(self._hosts)

    async def wait_turn(self, host: str, patience: float) -> bool:
        """Return when a request may start; False at once if the host's pauses in a row last beyond `patience`."""
        state = self._state(host)
        async with state.queue:
            while (wait := max(state.next_turn, state.paused_until) - time.monotonic()) > 0:
                now = time.monotonic()
                if state.paused_until > now and state.paused_until - (state.refusing_since or now) > patience:
                    return False
                await asyncio.sleep(wait)
            state.next_turn = time.monotonic() + 1 / state.rate
            state.rate = min(state.ceiling, state.rate + _RECOVERY)
            return True

    async def slow_down(self, host: str, pause: float) -> None:
        """Halve the rate, once for a burst of refusals, and send nothing for `pause` seconds."""
        state, now = self._state(host), time.monotonic()
        state.refusing_since = state.refusing_since or now
        state.paused_until = max(state.paused_until, now + pause)
        if now - state.slowed_at > 1:
            state.rate, state.slowed_at = max(state.rate / 2, min(_SLOWEST_RATE, state.ceiling)), now

    async def answered(self, host: str) -> None:
        self._state(host).refusing_since = None

    def _state(self, host: str) -> _Host:
        if host not in self._hosts:
            self._hosts[host] = _Host(self._rate or float("inf"), self._rate or 2 * _RATE_AFTER_FIRST_429)
        return self._hosts[host]
