"""A saddle, and the evidence for which basins it separates."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.basins.boundaries.labeller import Labeller
from jaxsing.landscape.surface import Surface
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows
from jaxsing.singular.critical import Rows, _expand, settle
from jaxsing.singular.distances import singularity
from jaxsing.singular.labels import Singularity

_CLOSE = 1e-3  # How far Newton's method may move the tracked state, in natural units.
_NUDGE = 1e-4  # How far from the saddle each branch begins, in the same units.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Saddle:
    """A student at which the gradient is zero to rounding, with negative curvature beyond it.

    Attributes:
        student: Its weights.
        loss: Its loss.
        spectrum: The eigenvalues of the Hessian, in ascending order.
        unstable: How many of them are negative.
        flat: How many are zero to rounding. With any, the saddle is degenerate.
        direction: The unit eigenvector of the lowest, toward the second side of the boundary.
        singularity: The singular region that it lies in.
        branches: The attractors reached after a nudge against `direction` and along it, or −1.
    """

    student: MLP
    loss: float
    spectrum: Float[np.ndarray, " p"]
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


class Local(NamedTuple):
    """The loss surface at a point."""

    gradient: Float[np.ndarray, " p"]
    hessian: Float[np.ndarray, "p p"]
    scale: Rows  # See `natural_scale`.


def look(weights: Rows, teacher: Rows) -> Local:
    """The loss surface at these weights."""
    (_, gradient, hessian), scale, _ = jax.device_get(_expand(weights, teacher))
    return Local(gradient.ravel(), hessian, scale)


def saddle_beside(weights: Rows, teacher: Rows, labeller: Labeller, near: int) -> Saddle | None:
    """The saddle that these weights have all but reached, if any. Its `branches` are labels.

    Under every rule, the directions of negative curvature form two cones if one is unstable, and
    each cone holds one branch. So the Hessian's eigenvector serves to find them.
    """
    point = settle(weights, teacher)
    if point is None or not (point.signs < 0).any():
        return None
    _, hessian, scale = look(point.weights, teacher)
    if (np.abs(point.weights - weights) > _CLOSE * scale).any():
        return None
    spectrum, axes = np.linalg.eigh(hessian)
    direction = axes[:, 0].reshape(weights.shape)
    nudge = _NUDGE * direction / np.abs(direction / scale).max()
    back, forth = labeller(from_rows(point.weights + np.stack([-nudge, nudge]))).tolist()
    if forth == near:
        direction, back, forth = -direction, forth, back
    return Saddle(
        student=network(point.weights),
        loss=point.loss,
        spectrum=spectrum,
        unstable=int((point.signs < 0).sum()),
        flat=int((point.signs == 0).sum()),
        direction=network(direction),
        singularity=Singularity(int(_singularity(point.weights, teacher))),
        branches=(back, forth),
    )


def network(rows: Float[np.ndarray, "*batch k n+1"]) -> MLP:
    """The network with these rows, for a user."""
    return MLP(rows[..., :-1], rows[..., -1])


@jax.jit
def _singularity(weights: Array, teacher: Array) -> Array:
    return singularity(Surface(teacher), weights)
