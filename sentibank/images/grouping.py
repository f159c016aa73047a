"""Group near-duplicates by their hashes, with no all-pairs comparison.

Two hashes become candidates when they agree on one of many 24-bit bands. A band and its mirror share a key, so one
pass also finds mirrored copies. An image joins the nearest group whose first member is within the threshold, or
starts a group; groups never merge, so nothing chains.
"""

import numpy as np

from sentibank.images.phash import MIRROR

THRESHOLD = 32

_BANDS = [(first, (first + step) % 32, (first + 2 * step + 1) % 32) for step in (5, 10) for first in range(32)]
_CANDIDATES_PER_BAND = 12
"""An image meets only the earliest members of its bucket, so a million copies of one meme stay linear work."""


def leaders(hashes: np.ndarray, known: int = 0) -> np.ndarray:
    """For each row of `hashes` (n, 32 bytes), the row of its group's first member.

    The first `known` rows already lead groups of their own. A later row with an earlier one's very hash goes with it.
    """
    words, rows = np.ascontiguousarray(hashes).view(np.uint64), np.arange(len(hashes))
    _, firsts, kinds = np.unique(words.sum(1), return_index=True, return_inverse=True)
    first = firsts[kinds]
    first = np.where((rows >= known) & (words[first] == words).all(1), first, rows)
    distinct = np.flatnonzero(first == rows)
    rows[distinct] = distinct[_nearest_leaders(words[distinct], known)]
    return rows[first]


def _nearest_leaders(words: np.ndarray, known: int) -> np.ndarray:
    columns = np.ascontiguousarray(words.view(np.uint8).T)
    pairs = np.empty(0, np.int64)
    for band in _BANDS:
        later, earlier = _candidates(_keys(columns, band), known)
        close = _distances(words, later, earlier) <= THRESHOLD
        pairs = np.concatenate([pairs, later[close] << 32 | earlier[close]])
        pairs.sort(kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    later, earlier = pairs >> 32, pairs & 0xFFFFFFFF
    order = np.lexsort((_distances(words, later, earlier), later))
    leader = np.arange(len(words))
    for row, other in zip(later[order], earlier[order], strict=True):
        if leader[row] == row and leader[other] == other:
            leader[row] = other
    return leader


def _keys(columns: np.ndarray, band: tuple[int, int, int]) -> np.ndarray:
    first, second, third = band
    keys = columns[first].astype(np.int32) << 16 | columns[second].astype(np.int32) << 8 | columns[third]
    return np.minimum(keys, keys ^ int(MIRROR[0]) * 0x010101)


def _candidates(keys: np.ndarray, known: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a new row and an earlier row with the same key."""
    wanted = np.zeros(1 << 24, bool)
    wanted[keys[known:]] = True
    rows = np.flatnonzero(wanted[keys])
    packed = np.sort(keys[rows].astype(np.int64) << 32 | rows)
    rows, positions = packed & 0xFFFFFFFF, np.arange(len(packed))
    starts = np.maximum.accumulate(np.where(np.diff(packed >> 32, prepend=-1) != 0, positions, 0))
    active, later, earlier = np.flatnonzero(rows >= known), [], []
    for step in range(_CANDIDATES_PER_BAND):
        active = active[starts[active] + step < active]
        later.append(rows[active])
        earlier.append(rows[starts[active] + step])
    return np.concatenate(later), np.concatenate(earlier)


def _distances(words: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    different = words.take(first, 0) ^ words.take(second, 0)
    plain = np.bitwise_count(different).sum(1, dtype=np.int16)
    return np.minimum(plain, np.bitwise_count(different ^ MIRROR.view(np.uint64)).sum(1, dtype=np.int16))
