"""A stage's attempts and progress, kept by an actor. It imports next to nothing, so that it starts at once."""

from collections import Counter
from typing import Any


class Board:
    """A retried item's progress starts again."""

    def __init__(self) -> None:
        self._attempts: Counter[Any] = Counter()
        self._done: dict[Any, int] = {}

    async def attempt(self, item: Any) -> int:
        self._attempts[item] += 1
        return self._attempts[item]

    async def report(self, item: Any, done: int) -> None:
        self._done[item] = done

    async def total(self) -> int:
        return sum(self._done.values())
