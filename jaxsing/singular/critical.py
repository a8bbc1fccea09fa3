"""Settle students on the critical points beside them, whether those are minima or saddles."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.task import PLAIN_TASK, Task
from jaxsing.singular.setting import natural_scale

Rows = Float[np.ndarray, "k n+1"]
ManyRows = Float[np.ndarray, "a k n+1"]
Trained = Bool[np.ndarray, "a p"]

REACH = 0.1  # How far the student may be moved, in the units of `natural_scale`.
_STRIDE = 0.03  # The longest step.
_MOST_STEPS = 200
_CLEAR = 100  # A curvature must be this many roundings to be trusted with a step.
_MOST_AT_ONCE, _HESSIAN_ENTRIES = 256, 2**16


class Local(NamedTuple):
    """The loss at a point, to second order in the weights that are trained."""

    loss: float
    rounding: float
    gradient: Float[np.ndarray, " trained"]
    hessian: Float[np.ndarray, "trained trained"]
    scale: Float[np.ndarray, " trained"]  # See `natural_scale`.


class CriticalPoint(NamedTuple):
    """A student at which the gradient is zero to rounding."""

    weights: Rows
    loss: float
    rounding: float
    hessian: Float[np.ndarray, "trained trained"]
    scale: Float[np.ndarray, " trained"]
    signs: Float[np.ndarray, " trained"]  # Of the eigenvalues, with 0 for a flat direction.
    doubt: Rows  # A shift of the size that the gradient's rounding could hide.

    @property
    def solved(self) -> bool:
        """Whether the loss is zero to rounding."""
        return self.loss <= self.rounding


def settle(
    start: Rows, teacher: Rows, trained: Bool[np.ndarray, " p"] | None = None
) -> CriticalPoint | None:
    """Run Newton's method down to rounding. Give `None` if that fails within `REACH` of `start`."""
    trained = np.ones(start.size, bool) if trained is None else trained
    expand = functools.partial(_expand_some, PLAIN_TASK, teacher[None], 1)
    (weights,), (critical,) = _newton(expand, start[None], trained[None], np.array([True]))
    if not critical:
        return None
    loss, rounding, _, hessian, scale = expand_one(weights, teacher, trained)
    curvatures, axes = np.linalg.eigh(scale[:, None] * hessian * scale)
    curved = np.abs(curvatures) > _CLEAR * rounding
    inverse = np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curved)
    doubt = np.zeros(start.shape)
    doubt.flat[trained] = scale * (axes @ np.abs(inverse) * rounding)
    return CriticalPoint(weights, loss, rounding, hessian, scale, np.sign(inverse), doubt)


def expand_one(weights: Rows, teacher: Rows, trained: Bool[np.ndarray, " p"]) -> Local:
    """The loss around one plain student."""
    found = _expand_some(PLAIN_TASK, teacher[None], 1, weights[None])
    loss, gradient, hessian, scale, rounding = (part[0] for part in found)
    own = gradient.ravel()[trained], hessian[np.ix_(trained, trained)], scale.ravel()[trained]
    return Local(float(loss), float(rounding), *own)


class Points(NamedTuple):
    """States, and the loss around each."""

    weights: ManyRows
    critical: Bool[np.ndarray, " a"]
    loss: Float[np.ndarray, " a"]
    spectra: Float[np.ndarray, "a p"]  # Of the trained weights' Hessian. NaN pads each.


def polish(
    states: ManyRows,
    teachers: ManyRows,
    trained: Trained,
    wanted: Bool[np.ndarray, " a"],
    task: Task,
) -> Points:
    """Move the trained weights of each state that is `wanted`, if Newton's method converges."""
    count, p = trained.shape
    size = 1 if count == 1 else min(max(_HESSIAN_ENTRIES // p**2, 1), _MOST_AT_ONCE)
    points = Points(states.copy(), np.empty(count, bool), np.empty(count), np.empty((count, p)))
    for first in range(0, count, size):
        part = slice(first, first + size)
        # Every call has the same size, so that one compilation serves any number of states.
        expand = functools.partial(_expand_some, task, teachers[part], size)
        weights, critical = _newton(expand, states[part], trained[part], wanted[part])
        loss, _, hessian, *_ = expand(weights)
        found = (weights, critical, loss, _spectra(hessian, trained[part]))
        for whole, values in zip(points, found, strict=True):
            whole[part] = values
    return points


def _newton(
    expand: Callable, start: ManyRows, trained: Trained, wanted: Bool[np.ndarray, " a"]
) -> tuple[ManyRows, Bool[np.ndarray, " a"]]:
    count, going = len(start), wanted.copy()
    weights, best, least = start.copy(), start.copy(), np.full(count, np.inf)
    for _ in range(_MOST_STEPS):
        loss, gradient, hessian, scale, rounding = expand(weights)
        unit = scale.reshape(count, -1) * trained
        slope = gradient.reshape(count, -1) * unit
        steepest = np.abs(slope).max(1)
        going &= (np.abs(weights - start) <= REACH * scale).all((1, 2)) & (steepest < least / 2)
        better = going & ((steepest <= rounding) | (loss <= rounding))
        best[better], least[better] = weights[better], steepest[better]
        going &= (steepest > 0) & np.isfinite(hessian).all((1, 2))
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
    return best, np.isfinite(least)


def _spectra(hessian: Float[np.ndarray, "a p p"], trained: Trained) -> Float[np.ndarray, "a p"]:
    spectra = np.full(trained.shape, np.nan)
    for free in np.unique(trained, axis=0):
        alike = np.flatnonzero((trained == free).all(1))
        spectra[alike, : free.sum()] = np.linalg.eigvalsh(hessian[np.ix_(alike, free, free)])
    return spectra


def _expand_some(task: Task, teachers: ManyRows, size: int, weights: ManyRows) -> list[np.ndarray]:
    padded = np.arange(size) % len(weights)
    return [
        np.asarray(part)[: len(weights)]
        for part in _expand(task, weights[padded], teachers[padded])
    ]


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _expand(task: Task, weights: Array, teacher: Array) -> tuple:
    surface = task.surface(teacher)
    scale = natural_scale(surface, weights, task.spread())
    return *surface.expand(weights), scale, surface.rounding(weights)
