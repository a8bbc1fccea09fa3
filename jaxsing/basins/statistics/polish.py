"""Take many states to the critical points beside them, moving only the weights that are trained.

`singular.critical.settle` does this for one state with every weight free.
"""

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.surface import Surface
from jaxsing.singular.critical import REACH
from jaxsing.singular.newton import natural_scale

Rows = Float[np.ndarray, "a k n+1"]
Trained = Bool[np.ndarray, "a p"]

_MOST_STEPS = 60
_STRIDE = 0.03  # The longest step, in the units of `natural_scale`.
_CLEAR = 100  # A curvature must be this many roundings to be trusted with a step.
_MOST_AT_ONCE, _HESSIAN_ENTRIES = 256, 2**16


def polish(
    states: Rows, teachers: Rows, trained: Trained, wanted: Bool[np.ndarray, " a"]
) -> tuple[Rows, Bool[np.ndarray, " a"], Float[np.ndarray, "a p"]]:
    """The new states, which of them are critical points, and the spectrum of each one's Hessian.

    A state stays as it is unless it is `wanted` and Newton's method converges close by. A spectrum
    is that of the trained weights, in ascending order and padded with NaN.
    """
    count, p = trained.shape
    size = min(max(_HESSIAN_ENTRIES // p**2, 1), _MOST_AT_ONCE)
    results = np.empty_like(states), np.empty(count, bool), np.full((count, p), np.nan)
    for first in range(0, count, size):
        part = slice(first, first + size)
        weights, converged, hessian = _newton(
            states[part], teachers[part], trained[part], wanted[part], size
        )
        results[0][part], results[1][part] = weights, converged
        for free in np.unique(trained[part], axis=0):
            alike = np.flatnonzero((trained[part] == free).all(1))
            spectra = np.linalg.eigvalsh(hessian[np.ix_(alike, free, free)])
            results[2][first + alike, : free.sum()] = spectra
    return results


def _newton(
    start: Rows, teachers: Rows, trained: Trained, wanted: Bool[np.ndarray, " a"], size: int
) -> tuple[Rows, Bool[np.ndarray, " a"], Float[np.ndarray, "a p p"]]:
    count = len(start)
    padded = np.arange(size) % count  # So that one compilation serves any number of states.
    weights, best, least = start.copy(), start.copy(), np.full(count, np.inf)
    going = wanted.copy()
    for turn in range(_MOST_STEPS):
        expansion = jax.device_get(_expand(weights[padded], teachers[padded]))
        loss, gradient, hessian, scale, rounding = (array[:count] for array in expansion)
        if not turn:
            best_hessian = hessian.copy()
        unit = scale.reshape(count, -1) * trained
        slope = gradient.reshape(count, -1) * unit
        steepest = np.abs(slope).max(1)
        going &= (np.abs(weights - start) <= REACH * scale).all((1, 2)) & (steepest < least / 2)
        better = going & ((steepest <= rounding) | (loss <= rounding))
        best[better], best_hessian[better] = weights[better], hessian[better]
        least[better] = steepest[better]
        going &= steepest > rounding / _CLEAR
        if not going.any():
            break
        unit, slope = unit[going], slope[going]
        curvatures, axes = np.linalg.eigh(unit[:, :, None] * hessian[going] * unit[:, None])
        # Levenberg's damping. A soft direction is misjudged until the stiff ones have relaxed.
        damping = np.linalg.norm(slope, axis=1, keepdims=True) / (2 * _STRIDE)
        curved = np.abs(curvatures) > _CLEAR * rounding[going, None]
        inverse = curved * curvatures / (curvatures**2 + damping**2)
        step = np.einsum("aij,aj->ai", axes, inverse * np.einsum("aij,ai->aj", axes, slope))
        weights[going] -= (unit * step).reshape(-1, *start.shape[1:])
    return best, np.isfinite(least), best_hessian


@jax.jit
@jax.vmap
def _expand(weights: Array, teacher: Array) -> tuple:
    surface = Surface(teacher)
    return *surface.expand(weights), natural_scale(surface, weights), surface.rounding(weights)
