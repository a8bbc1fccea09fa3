"""Exact order statistics of more values than fit in memory, by radix selection.

Floats that are not negative sort as their bits do. Each pass counts the values by their next few
bits, and keeps only the cells that hold a wanted rank. Once few values are left, they are sorted.
"""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float, Int

Pass = Callable[[], Iterator[tuple[Int[np.ndarray, " values"], Float[np.ndarray, " values"]]]]

_ROOM = 2**20  # Values to sort, or cells to count, at one time.
_BITS = 63  # All but the sign.


def select(
    read: Pass, counts: Int[np.ndarray, " groups"], ranks: Int[np.ndarray, "groups r"]
) -> Float[np.ndarray, "groups r"]:
    """The value of each rank, from 0, in its group: 0 below the first, and `inf` past the last.

    Each call of `read` goes through the groups and the values. `counts` says how many are finite.
    """
    found = np.where(ranks < 0, 0.0, np.inf)
    wanted = (ranks >= 0) & (ranks < counts[:, None])
    cell, rank = np.nonzero(wanted)[0], ranks[wanted]
    if not len(rank):
        return found
    room, known, left = max(_ROOM, 8 * len(rank)), np.zeros_like(rank), _BITS
    sieves: list[tuple[int, int, np.ndarray]] = []

    def candidates() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for groups, values in read():
            finite = np.isfinite(values)
            cells, bits = groups[finite], np.abs(values[finite]).view(np.int64)
            for shift, width, kept in sieves:
                cells = kept[_part(cells, bits, shift, width)]
                cells, bits = cells[cells >= 0], bits[cells >= 0]
            yield cells, bits

    while left and counts.sum() > room:
        width = min(left, max(1, (room // len(counts)).bit_length() - 1))
        left -= width
        parts = np.zeros(len(counts) << width, np.int64)
        for cells, bits in candidates():
            np.add.at(parts, _part(cells, bits, left, width), 1)
        ends, overall = parts.cumsum(), rank + (counts.cumsum() - counts)[cell]
        part = ends.searchsorted(overall, side="right")
        rank = overall - (ends[part] - parts[part])
        known |= (part & (2**width - 1)) << left
        chosen, cell = np.unique(part, return_inverse=True)
        counts, kept = parts[chosen], np.full(len(parts), -1, np.int32)
        kept[chosen] = np.arange(len(chosen))
        sieves.append((left, width, kept))
    if left:
        cells, bits = map(np.concatenate, zip(*candidates(), strict=True))
        known = bits[np.lexsort([bits, cells])][rank + (counts.cumsum() - counts)[cell]]
    found[wanted] = known.view(np.float64)
    return found


def _part(cells: np.ndarray, bits: np.ndarray, shift: int, width: int) -> np.ndarray:
    return (cells.astype(np.int64) << width) | ((bits >> shift) & (2**width - 1))
