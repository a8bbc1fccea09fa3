"""Settle a student on the critical point beside it, whether that is a minimum or a saddle."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.surface import ErfSurface
from jaxsing.singular.setting import natural_scale

Rows = Float[np.ndarray, "k n+1"]

REACH = 0.1  # How far the student may be moved, in the units of `natural_scale`.
_STRIDE = 0.03  # The longest step.
_MOST_STEPS = 200
_CLEAR = 100  # A curvature must be this many roundings to be trusted with a step.


class CriticalPoint(NamedTuple):
    """A student at which the gradient is zero to rounding."""

    weights: Rows
    loss: float
    rounding: float
    signs: Float[np.ndarray, " p"]  # Of the Hessian's eigenvalues, with 0 for a flat direction.
    doubt: Rows  # A shift of the size that the gradient's rounding could hide.

    @property
    def solved(self) -> bool:
        """Whether the loss is zero to rounding."""
        return self.loss <= self.rounding


def settle(start: Rows, teacher: Rows) -> CriticalPoint | None:
    """Run Newton's method down to rounding. Give `None` if that fails within `REACH` of `start`."""
    weights, best, least = start, None, np.inf
    for _ in range(_MOST_STEPS):
        (loss, gradient, hessian), scale, rounding = jax.device_get(_expand(weights, teacher))
        if not (np.abs(weights - start) <= REACH * scale).all() or not np.isfinite(hessian).all():
            break
        unit = scale.ravel()
        curvatures, axes = np.linalg.eigh(unit[:, None] * hessian * unit)
        curved = np.abs(curvatures) > _CLEAR * rounding
        inverse = np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curved)
        slope = gradient.ravel() * unit
        steepest = np.abs(slope).max()
        if best is not None and steepest >= least / 2:
            break
        if steepest <= rounding or loss <= rounding:
            doubt = scale * (axes @ np.abs(inverse) * rounding).reshape(scale.shape)
            signs, least = np.sign(inverse), steepest
            best = CriticalPoint(weights, float(loss), float(rounding), signs, doubt)
        # Levenberg's damping. A soft direction is misjudged until the stiff ones have relaxed.
        damping = np.linalg.norm(slope) / (2 * _STRIDE)
        step = axes @ (inverse / (1 + (damping * inverse) ** 2) * (slope @ axes))
        weights = weights - scale * step.reshape(scale.shape)
    return best


@jax.jit
def _expand(weights: Array, teacher: Array) -> tuple:
    surface = ErfSurface(teacher)
    return surface.expand(weights), natural_scale(surface, weights), surface.rounding(weights)
