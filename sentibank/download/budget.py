"""Bounds the bytes of the large files that one worker holds, however many requests it has open."""

import asyncio

_UNIT = 1 << 20
"""A smaller file needs no share."""
_UNITS = 256


class Budget:
    def __init__(self) -> None:
        self.free, self.queue = asyncio.Semaphore(_UNITS), asyncio.Lock()


class Share:
    """What one task holds for its one file. It waits only while it holds nothing, so no two wait for each other."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._units = budget, 0

    def covers(self, size: int) -> bool:
        return min(size // _UNIT, _UNITS) <= self._units

    async def take(self, size: int) -> None:
        if not self.covers(size):
            self.release()
            async with self._budget.queue:
                while not self.covers(size):
                    await self._budget.free.acquire()
                    self._units += 1

    def release(self) -> None:
        for _ in range(self._units):
            self._budget.free.release()
        self._units = 0
