"""Exact symmetries of the order parameters, which the equations keep and rounding would break.

Entries that stay equal or opposite share one unknown. One that stays at zero, or at one of the
teacher's values, has none. So the integrator never sees a direction that breaks the symmetry.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsing.dynamics.overlaps.equations import Strengths, velocity
from jaxsing.dynamics.overlaps.state import Vector, Widths, places

_SAME_VALUE = 2e-15  # Relative. Closer entries differ by rounding alone.
_SAME_VELOCITY = 1e-14


class Unknowns(NamedTuple):
    """The vector of order parameters is `fixed + sign * unknowns[source]`."""

    fixed: Vector
    sign: Vector  # 0 where an entry is fixed.
    source: Int[np.ndarray, " entries"]
    leaders: Int[np.ndarray, " unknowns"]  # The entry that each unknown equals.

    def expand(self, values: Float[np.ndarray, "*batch unknowns"]) -> Vector:
        """The vectors that these values stand for."""
        return self.fixed + self.sign * values[..., self.source]

    def restrict(self, jacobian: Float[np.ndarray, "moving moving"]) -> np.ndarray:
        """The Jacobian of the unknowns."""
        moving, transposed = len(jacobian), np.zeros((len(self.leaders),) * 2)
        np.add.at(transposed, self.source[:moving], (jacobian[self.leaders] * self.sign[:moving]).T)
        return transposed.T


def find_unknowns(
    widths: Widths, start: Vector, strengths: Strengths, trained: Bool[np.ndarray, " entries"]
) -> Unknowns:
    """Group the entries by every coincidence, and split the groups until each moves as one."""
    overlaps, outer = places(widths)
    is_outer = np.isin(np.arange(len(start)), outer)
    size, lengths = np.abs(start), np.sqrt(np.abs(start[overlaps.diagonal()]))
    size[overlaps] = np.outer(lengths, lengths)
    sign = np.where(np.abs(start) > _SAME_VALUE * size, np.sign(start), 0.0)
    group = _split(is_outer.astype(int), sign * start, _SAME_VALUE * size)

    # Only which terms are present matters, so all are brought to one scale.
    present = np.sign(strengths)
    scaled = np.where(is_outer, start / (np.abs(start[outer]).sum() or 1.0), start)
    tolerance = np.full(len(start), _SAME_VELOCITY * (1 + lengths.max()))
    chance = np.random.default_rng(0)
    while True:
        free = (sign != 0) & ~np.isin(group, group[~trained])
        # The shift is small enough to keep 1 + the overlaps positive definite.
        shift = chance.uniform(0.2, 0.5, len(start))[group] / sum(widths)
        motion = np.zeros(len(start))
        motion[: widths.moving] = velocity(widths, scaled + free * sign * shift, present)
        wakes = (sign == 0) & (np.abs(motion) > tolerance)
        sign = np.where(wakes, np.sign(motion), sign)
        before, group = group, _split(group, sign * motion, tolerance)
        if group.max() == before.max() and not wakes.any():
            break

    _, first, source = np.unique(group[free], return_index=True, return_inverse=True)
    leaders, sources = np.flatnonzero(free)[first], np.zeros(len(start), int)
    sources[free] = source
    sign[free] *= sign[leaders][source]
    return Unknowns(np.where(free, 0.0, start), free * sign, sources, leaders)


def _split(group: np.ndarray, values: Vector, tolerance: Vector) -> Int[np.ndarray, " entries"]:
    """Number the groups anew, after cutting each at the gaps between its values."""
    order = np.lexsort((values, group))
    allowed = np.minimum(tolerance[order][1:], tolerance[order][:-1])
    cuts = (np.diff(group[order]) > 0) | (np.diff(values[order]) > allowed)
    return np.append(0, np.cumsum(cuts))[np.argsort(order)]
