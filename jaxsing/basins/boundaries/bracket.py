"""Two points of a line through weight space that lie in different basins."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.basins.boundaries.labeller import FIRST_ATTRACTOR, Labeller
from jaxsing.network.order import from_rows

_POINTS = 64  # A CPU steps this many starts in the time of one.


class Bracket(NamedTuple):
    """A stretch of the line (1 − s)·ends[0] + s·ends[1], and the label on each of its sides."""

    ends: Float[np.ndarray, "2 k n+1"]
    low: float
    high: float
    near: int
    far: int
    typical: Float[np.ndarray, " n+1"]  # The teacher's `typical_weights`.

    def at(self, position: Any) -> Float[np.ndarray, "*positions k n+1"]:
        """The weights at these values of s."""
        share = np.asarray(position)[..., None, None]
        return (1 - share) * self.ends[0] + share * self.ends[1]

    @property
    def pair(self) -> Float[np.ndarray, "2 k n+1"]:
        """The weights on the two sides."""
        return self.at([self.low, self.high])

    def scale(self, weights: np.ndarray) -> Float[np.ndarray, "*batch k n+1"]:
        """What a change in each weight is measured against."""
        return np.abs(weights) + self.typical

    def separation(self, first: np.ndarray, second: np.ndarray) -> Float[np.ndarray, "*batch"]:
        """The largest relative difference in a weight."""
        return (np.abs(first - second) / self.scale((first + second) / 2)).max((-2, -1))


def typical_weights(rows: Float[np.ndarray, "k n+1"]) -> Float[np.ndarray, " n+1"]:
    """For each column, the largest weight of its layer, or 1 if the layer is zero."""
    largest = np.abs(rows).max(0)
    largest[:-1] = largest[:-1].max()
    return np.where(largest > 0, largest, 1.0)


def narrow(bracket: Bracket, labeller: Labeller, width: float) -> Bracket | None:
    """Close in, to about `width`, on the first place where the line leaves the `near` basin.

    Gives `None` if it does not. The points of each round run side by side, in one sweep.
    """
    while True:
        parts = min(_POINTS - 1, math.ceil(bracket.separation(*bracket.pair) / width))
        positions = np.unique(np.linspace(bracket.low, bracket.high, max(parts, 2) + 1))
        labels = labeller(from_rows(bracket.at(positions)))
        inside = labels == bracket.near
        beyond = ~inside & (inside.cumsum() > 0)
        if not beyond.any():
            return None
        # A start right on the boundary has no attractor, so look past a short run of such starts.
        high = int(beyond.argmax())
        known = np.flatnonzero(beyond & (labels >= FIRST_ATTRACTOR))
        if len(known) and known[0] - high < max(2, len(positions) // 2):
            high = known[0]
        low = np.flatnonzero(inside[:high])[-1]
        bracket = bracket._replace(low=positions[low], high=positions[high], far=int(labels[high]))
        if parts < _POINTS - 1 or high - low == len(positions) - 1:
            return bracket
