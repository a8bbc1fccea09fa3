"""Number the distinct limits of a sweep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsing.basins.attractors import Attractors
from jaxsing.network.keys import row_keys
from jaxsing.network.symmetry import canonical_inner, fingerprint
from jaxsing.singular.labels import Outcome

# Limits whose inner weights differ by less are one attractor. A solution's are the teacher's
# own, a minimum's come from Newton's method, and a channel's are extrapolated.
_SAME_LIMIT = {Outcome.SOLVED: 1e-9, Outcome.MINIMUM: 1e-4, Outcome.CHANNEL: 5e-3}
_RESOLUTION = np.array([_SAME_LIMIT.get(outcome, 0.0) for outcome in Outcome])


class Limits(NamedTuple):
    """Where some starts tend."""

    start: Int[np.ndarray, " a"]  # In the flattened batch.
    outcome: Int[np.ndarray, " a"]
    teacher: Int[np.ndarray, " a"]
    loss: Float[np.ndarray, " a"]
    limit: Float[np.ndarray, "a k n+1"]  # As in `Diagnosis`.

    def take(self, rows: Any) -> "Limits":
        """Some of them."""
        return Limits(*(column[rows] for column in self))

    def positions(self) -> Float[np.ndarray, "a coordinates"]:
        """Coordinates in which limits that are less than 1 apart are the same."""
        scaled = np.arcsinh(self.limit.reshape(-1, self.limit.shape[1] * self.limit.shape[2]))
        scaled /= _RESOLUTION[self.outcome][:, None]
        return np.column_stack([scaled, 10.0 * self.outcome, 10.0 * self.teacher])

    def cells(self) -> np.ndarray:
        """A key for the cell of each in a grid that is much finer than attractors are apart."""
        return row_keys(np.round(4 * self.positions()) + 0.0)  # Adding zero turns −0 into 0.


class Sightings(NamedTuple):
    """The first limit in each cell that a run of starts reached."""

    limits: Limits
    cell_of_start: Int[np.ndarray, " starts"]  # A row of `limits`, or −1 for a start with none.


def sight(verdict: Any, first: int, teacher: Int[np.ndarray, " starts"]) -> Sightings:
    """Group the limits of the starts from `first` on."""
    starts = np.flatnonzero((_RESOLUTION[verdict.outcome] > 0) & ~np.isnan(verdict.limit[0, 0]))
    # Solutions, which are most limits, agree to the last bit. So few are left to be sorted.
    columns = [verdict.outcome, teacher, *(row for unit in verdict.limit for row in unit)]
    distinct, row_of_start = _drop_copies([column[starts] for column in columns])
    cell_of_start = np.full(len(verdict.outcome), -1, np.int32)
    cell_of_start[starts] = row_of_start
    starts = starts[distinct]
    outcome, limit = (
        verdict.outcome[starts].astype(int),
        np.moveaxis(verdict.limit[..., starts], -1, 0),
    )
    limits = Limits(first + starts, outcome, teacher[starts], verdict.limit_loss[starts], limit)
    return join([Sightings(limits, cell_of_start)])


def join(runs: Sequence[Sightings]) -> Sightings:
    """The sightings of consecutive runs of starts, as one."""
    limits = Limits(*map(np.concatenate, zip(*(run.limits for run in runs), strict=True)))
    keys = limits.cells()
    distinct, row = _drop_copies(keys.view(float).reshape(-1, keys.itemsize // 8).T)
    _, first, cell = np.unique(keys[distinct], return_index=True, return_inverse=True)
    parts = np.split(cell[row], np.cumsum([len(run.limits.start) for run in runs[:-1]]))
    cell_of_start = [
        _look_up(part, run.cell_of_start) for part, run in zip(parts, runs, strict=True)
    ]
    return Sightings(limits.take(distinct[first]), np.concatenate(cell_of_start))


class Census:
    """Gives limits provisional numbers as they arrive, in any order, and final ones last."""

    def __init__(self, flips: bool) -> None:
        self._flips = flips  # See `Form.flips`.
        self._numbers: dict[bytes, int] = {}
        self._records: list[tuple] = []
        self._none: Limits

    def add(self, seen: Sightings) -> Int[np.ndarray, " starts"]:
        """Record some sightings, and return the provisional number of each start."""
        numbers, self._none = [], seen.limits.take([])
        for row, cell in enumerate(seen.limits.cells().tolist()):
            number = self._numbers.setdefault(cell, len(self._records))
            if number == len(self._records) or seen.limits.start[row] < self._records[number][0]:
                self._records[number : number + 1] = [tuple(c[row].copy() for c in seen.limits)]
            numbers.append(number)
        return _look_up(numbers, seen.cell_of_start)

    def close(self) -> tuple[Attractors, Int[np.ndarray, " provisional+1"]]:
        """The attractors, and the final number for each provisional one, with −1 kept as −1."""
        columns = zip(*self._records, strict=True)
        seen = Limits(*map(np.array, columns)) if self._records else self._none
        # The earliest start speaks for each attractor, whatever order the batches came in.
        by_start = seen.start.argsort()
        first, attractor = _clusters(seen.positions()[by_start])
        found = seen.take(by_start[first])

        inner, sign = found.limit[..., :-1], found.limit[..., -1]
        parts = (inner, sign) if self._flips else (found.limit, abs(sign))
        shared_form = found._replace(limit=canonical_inner(*parts)).positions()
        head, family = _clusters(shared_form)
        rough_loss = np.array([float(f"{value:.5g}") for value in found.loss])
        order = np.lexsort(
            (
                fingerprint(found.positions()),
                fingerprint(shared_form)[head][family],
                rough_loss[head][family],
                found.outcome,
                found.teacher,
            )
        )
        final = np.full(len(seen.start) + 1, -1, np.int32)
        final[by_start] = order.argsort()[attractor]
        attractors = Attractors(
            outcome=found.outcome[order].astype(np.int8),
            family=np.cumsum(np.diff(family[order], prepend=family[order][:1]) != 0),
            loss=found.loss[order],
            inner=inner[order] + 0.0,
            sign=sign[order].astype(np.int8),
            teacher=found.teacher[order].astype(np.int64),
        )
        return attractors, final


def unite(
    tables: Sequence[Attractors], flips: bool
) -> tuple[Attractors, list[Int[np.ndarray, " a+1"]]]:
    """The attractors of several sweeps with the same teacher, and the new numbers of each one's.

    Those end in −1, so that indexing them by `basins.attractor` keeps a −1.
    """
    census, numbers, first = Census(flips), [], 0
    for found in tables:
        rows, limit = (
            np.arange(len(found)),
            np.concatenate([found.inner, found.sign[..., None]], -1),
        )
        limits = Limits(first + rows, found.outcome, found.teacher, found.loss, limit)
        numbers.append(census.add(Sightings(limits, np.append(rows, -1))))
        first += len(found)
    attractors, final = census.close()
    return attractors, [final[provisional] for provisional in numbers]


def _drop_copies(columns: Any) -> tuple[Int[np.ndarray, " kept"], Int[np.ndarray, " rows"]]:
    """The rows to keep, and which of them each row equals. With no sorting, a few copies remain."""
    rows, mixed = np.arange(len(columns[0])), np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= column.astype(float, copy=False).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    bits = len(rows).bit_length() + 1
    slot, earliest = (mixed >> np.uint64(64 - bits)).view(np.int64), np.full(2**bits, len(rows))
    np.minimum.at(earliest, slot, rows)
    original = earliest[slot]
    original = np.where(np.all([c[original] == c for c in columns], axis=0), original, rows)
    kept = original == rows
    return np.flatnonzero(kept), (np.cumsum(kept) - 1)[original]


def _look_up(table: Any, rows: Int[np.ndarray, " starts"]) -> Int[np.ndarray, " starts"]:
    return np.append(table, -1).astype(np.int32)[rows]


def _clusters(
    points: Float[np.ndarray, "a coordinates"],
) -> tuple[Int[np.ndarray, " clusters"], Int[np.ndarray, " a"]]:
    """The first point of each cluster, and each point's cluster: the first one within 1 of it."""
    from scipy.spatial import KDTree

    tree, cluster = KDTree(points), np.full(len(points), -1)
    heads: list[int] = []
    for index in range(len(points)):
        if cluster[index] < 0:
            near = np.array(tree.query_ball_point(points[index], 1.0, p=np.inf))
            cluster[near[cluster[near] < 0]] = len(heads)
            heads.append(index)
    return np.array(heads, int), cluster
