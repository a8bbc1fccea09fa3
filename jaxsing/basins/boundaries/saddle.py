"""A saddle, and the evidence for which basins it separates."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxsing.basins.boundaries.labeller import Labeller
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, own_copy
from jaxsing.singular.critical import Rows, settle
from jaxsing.singular.distances import singularity
from jaxsing.singular.labels import Singularity

_CLOSE = 1e-3  # How far Newton's method may move the tracked state, in natural units.
_NUDGE = 1e-4  # How far from the saddle each branch begins, in the same units.

_singularity = jax.jit(singularity)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Saddle:
    """A student at which the gradient is zero to rounding, with negative curvature beyond it.

    Attributes:
        student: Its weights.
        loss: Its loss.
        spectrum: The eigenvalues of the Hessian of the trained weights, in ascending order.
        unstable: How many of them are negative.
        flat: How many are zero to rounding. With any, the saddle is degenerate.
        direction: The unit eigenvector of the lowest, toward the second side of the boundary.
        singularity: The singular region that it lies in.
        branches: The attractors reached after a nudge against `direction` and along it, or −1.
    """

    student: MLP
    loss: float
    spectrum: Float[np.ndarray, " trained"]
    unstable: int
    flat: int
    direction: MLP
    singularity: Singularity
    branches: tuple[int, int]

    def __repr__(self) -> str:
        return (
            f"Saddle(loss {self.loss:.6g}, {self.unstable} unstable and {self.flat} flat "
            f"directions, singularity {self.singularity.name})"
        )


class Terrain(NamedTuple):
    """The loss as a function of the weights that are trained."""

    teacher: Rows
    rates: Float[np.ndarray, " p"]  # Of each weight, over the largest.

    @classmethod
    def of(cls, teacher: Rows, rate: tuple[float, float], units: int) -> "Terrain":
        """For a student with so many units, and these rates `(inner, outer)`."""
        row = np.repeat(rate, [teacher.shape[1] - 1, 1]) / max(rate)
        return cls(teacher, np.tile(row, units))

    @property
    def trained(self) -> Bool[np.ndarray, " p"]:
        """Which weights move."""
        return self.rates > 0

    def spread(self, vector: Float[np.ndarray, " trained"]) -> Rows:
        """A change in the trained weights, as a change in all."""
        change = np.zeros(len(self.rates))
        change[self.trained] = vector
        return change.reshape(-1, self.teacher.shape[1])


def saddle_beside(weights: Rows, terrain: Terrain, labeller: Labeller, near: int) -> Saddle | None:
    """The saddle that these weights have all but reached, if any. Its `branches` are labels.

    If one direction is unstable, those of negative curvature form two cones, and under every rule
    each cone holds one branch. So the Hessian's eigenvector serves to find them.
    """
    point = settle(weights, terrain.teacher, terrain.trained)
    if point is None or not (point.signs < 0).any():
        return None
    if (np.abs(point.weights - weights) > _CLOSE * terrain.spread(point.scale)).any():
        return None
    spectrum, axes = np.linalg.eigh(point.hessian)
    direction = terrain.spread(axes[:, 0])
    nudge = _NUDGE * direction / np.abs(axes[:, 0] / point.scale).max()
    back, forth = labeller(from_rows(point.weights + np.stack([-nudge, nudge]))).tolist()
    if forth == near:
        direction, back, forth = -direction, forth, back
    return Saddle(
        student=own_copy(point.weights),
        loss=point.loss,
        spectrum=spectrum,
        unstable=int((point.signs < 0).sum()),
        flat=int((point.signs == 0).sum()),
        direction=own_copy(direction),
        singularity=Singularity(int(_singularity(terrain.teacher, point.weights))),
        branches=(back, forth),
    )
