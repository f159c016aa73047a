"""Noticing that a host, or the whole network, has stopped answering."""

from collections import defaultdict, deque

_HOST_WINDOW, _NETWORK_WINDOW = 150, 600
_MOST_ANSWERS = 0.02
_EVERY_HOST = ""


class Outages:
    """A host is out once nearly all of its latest downloads have ended as `retry`. It stays out for the run."""

    def __init__(self) -> None:
        self._answered: defaultdict[str, deque[bool]] = defaultdict(lambda: deque(maxlen=_HOST_WINDOW))
        self._answered[_EVERY_HOST] = deque(maxlen=_NETWORK_WINDOW)
        self._out: set[str] = set()

    def record(self, host: str, answered: bool) -> None:
        for name in (host, _EVERY_HOST):
            if answered and name not in self._answered:
                continue  # A list may name millions of healthy hosts.
            window = self._answered[name]
            window.append(answered)
            if not answered and len(window) == window.maxlen and sum(window) <= _MOST_ANSWERS * len(window):
                self._out.add(name)

    def is_out(self, host: str) -> bool:
        return host in self._out or _EVERY_HOST in self._out
