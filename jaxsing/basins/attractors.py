"""Number the distinct limits of a sweep."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsing.network.keys import row_keys
from jaxsing.network.symmetry import canonical_inner, fingerprint
from jaxsing.singular.labels import Outcome

# Limits whose inner weights differ by less are one attractor. A solution's are the teacher's
# own, a minimum's come from Newton's method, and a channel's are extrapolated.
_SAME_LIMIT = {Outcome.SOLVED: 1e-9, Outcome.MINIMUM: 1e-4, Outcome.CHANNEL: 5e-3}
_RESOLUTION = np.array([_SAME_LIMIT.get(outcome, 0.0) for outcome in Outcome])


@dataclasses.dataclass(frozen=True)
class Attractors:
    """The limits that a sweep found. Row a describes the starts with `basins.attractor == a`.

    Attributes:
        outcome: `SOLVED`, `MINIMUM` or `CHANNEL`.
        family: Attractors of one family are copies of each other, with units swapped or flipped.
        loss: The loss at the limit.
        inner: The inner weights at the limit. A solution's spare units are zero here.
        sign: The signs of the output weights, which may be infinite or not unique.
    """

    outcome: Int[np.ndarray, " a"]
    family: Int[np.ndarray, " a"]
    loss: Float[np.ndarray, " a"]
    inner: Float[np.ndarray, "a k n"]
    sign: Int[np.ndarray, "a k"]

    def __len__(self) -> int:
        return len(self.outcome)


class Sightings(NamedTuple):
    """The roughly distinct limits in one batch."""

    cells: list[bytes]
    outcome: Int[np.ndarray, " cells"]
    limit: Float[np.ndarray, "cells k n+1"]
    loss: Float[np.ndarray, " cells"]
    start: Int[np.ndarray, " cells"]  # The first start of the batch that has this limit.
    cell_of_start: Int[np.ndarray, " starts"]  # −1 for a start with no limit.


def sight(verdict: Any) -> Sightings:
    """Group a batch's limits by the cells of a grid, much finer than attractors are apart."""
    starts = np.flatnonzero((_RESOLUTION[verdict.outcome] > 0) & ~np.isnan(verdict.limit[0, 0]))
    outcome, limit = verdict.outcome[starts], np.moveaxis(verdict.limit[..., starts], -1, 0)
    keys = np.round(4 * _positions(outcome, limit)) + 0.0  # Adding zero turns −0 into 0.
    cells, first, inverse = np.unique(row_keys(keys), return_index=True, return_inverse=True)
    cell_of_start = np.full(len(verdict.outcome), -1)
    cell_of_start[starts] = inverse
    loss = verdict.limit_loss[starts[first]]
    return Sightings(
        cells.tolist(), outcome[first], limit[first], loss, starts[first], cell_of_start
    )


class Census:
    """Gives limits provisional numbers as batches arrive, in any order, and final ones last."""

    def __init__(self, units: int, inputs: int) -> None:
        self._shape = (units, inputs + 1)
        self._numbers: dict[bytes, int] = {}
        self._records: list[tuple[int, int, float, np.ndarray]] = []

    def add(self, offset: int, seen: Sightings) -> Int[np.ndarray, " starts"]:
        """Record the batch that begins at start `offset`, and return its provisional numbers."""
        numbers = []
        for i, cell in enumerate(seen.cells):
            record = (offset + seen.start[i], seen.outcome[i], seen.loss[i], seen.limit[i].copy())
            number = self._numbers.setdefault(cell, len(self._records))
            if number == len(self._records):
                self._records.append(record)
            elif record[0] < self._records[number][0]:
                self._records[number] = record
            numbers.append(number)
        return np.array([*numbers, -1])[seen.cell_of_start]

    def close(self) -> tuple[Attractors, Int[np.ndarray, " provisional+1"]]:
        """The attractors, and the final number for each provisional one, with −1 kept as −1."""
        start, outcome, loss, limit = (
            np.array([record[column] for record in self._records], dtype)
            for column, dtype in enumerate([int, np.int8, float, float])
        )
        limit = limit.reshape(-1, *self._shape)
        # The earliest start speaks for each attractor, whatever order the batches came in.
        by_start = start.argsort()
        first, attractor = _clusters(_positions(outcome, limit)[by_start])
        outcome, loss, limit = (array[by_start[first]] for array in (outcome, loss, limit))

        inner, sign = limit[..., :-1], limit[..., -1]
        shared_form = _positions(outcome, canonical_inner(inner, sign))
        head, family = _clusters(shared_form)
        rough_loss = np.array([float(f"{value:.5g}") for value in loss])
        order = np.lexsort(
            (
                fingerprint(_positions(outcome, limit)),
                fingerprint(shared_form)[head][family],
                rough_loss[head][family],
                outcome,
            )
        )
        family = np.cumsum(np.diff(family[order], prepend=family[order][:1]) != 0)
        final = np.full(len(start) + 1, -1, np.int32)
        final[by_start] = order.argsort()[attractor]
        sign = sign[order].astype(np.int8)
        return Attractors(outcome[order], family, loss[order], inner[order] + 0.0, sign), final


def _positions(
    outcome: Int[np.ndarray, " a"], limit: Float[np.ndarray, "a k width"]
) -> Float[np.ndarray, "a coordinates"]:
    """Coordinates in which limits that are less than 1 apart are the same."""
    scaled = np.arcsinh(limit.reshape(-1, limit.shape[1] * limit.shape[2]))
    return np.column_stack([scaled / _RESOLUTION[outcome][:, None], 10.0 * outcome])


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
