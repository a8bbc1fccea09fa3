"""The integration of the order parameters, by SciPy's Radau method."""

import math
from typing import NamedTuple

import numpy as np
import scipy.integrate
from jaxtyping import Float

from jaxsing.dynamics.overlaps.equations import Strengths, jacobian, velocity
from jaxsing.dynamics.overlaps.state import Vector, Widths, places
from jaxsing.dynamics.overlaps.symmetry import find_unknowns

_DIVERGED = 1e6  # A squared weight that has grown by this factor.
_IMPOSSIBLE = 1e4  # In units of tol: how far overlaps may stray from those of any networks.
_NEWTON_SHARE = 0.03  # Of the error allowed in a step.
_E_FOLDS = 0.5  # By which an unstable direction may grow in one step.


class Path(NamedTuple):
    """The vectors at the saved times, which are NaN after an early end."""

    vectors: Float[np.ndarray, "points entries"]
    symmetric: bool
    diverged_at: float = math.inf
    failure: str | None = None


def integrate(
    widths: Widths,
    start: Vector,
    strengths: Strengths,
    times: Float[np.ndarray, " points"],
    tol: float,
    max_steps: int,
) -> Path:
    """Follow the equations from `start`, at `times[0]` = 0."""
    k, (overlaps, outer) = widths.student, places(widths)
    trained = np.zeros(len(start), bool)
    trained[overlaps[:k]], trained[outer[:k]] = strengths.inner > 0, strengths.outer > 0
    unknowns = find_unknowns(widths, start, strengths, trained)
    leaders, coefficients = unknowns.leaders, np.array(strengths)
    path = Path(np.full((len(times), len(start)), np.nan), bool(len(leaders) < trained.sum()))
    path.vectors[: 1 if len(leaders) else None] = start
    if not len(leaders) or not times[-1]:
        return path

    def field(_: float, values: np.ndarray) -> np.ndarray:
        return np.asarray(velocity(widths, unknowns.expand(values), coefficients))[leaders]

    def slopes(_: float, values: np.ndarray) -> np.ndarray:
        full = jacobian(widths, unknowns.expand(values), coefficients)
        return unknowns.restrict(np.nan_to_num(full))

    floor = tol * _scales(widths, start)[leaders]
    solver = scipy.integrate.Radau(
        field, 0, start[leaders], times[-1], rtol=tol, atol=floor, jac=slopes
    )
    # SciPy's default, √tol, asks for more than rounding allows once the steps are long.
    solver.newton_tol = max(solver.newton_tol, _NEWTON_SHARE)
    limit, saved, checked = _DIVERGED * (1 + _largest_square(widths, start)), 1, (0.0, 0.0)
    for _ in range(max_steps):
        # The error estimate cannot see a small departure from a saddle, and a long implicit step
        # would damp it. So the fastest growth is measured whenever t or the step has doubled.
        now = (solver.t, solver.step_size or 0.0)
        if now[0] >= 2 * checked[0] or now[1] > 2 * checked[1]:
            growth, checked = np.linalg.eigvals(slopes(solver.t, solver.y)).real.max(), now
            solver.max_step = _E_FOLDS / growth if growth > 0 else math.inf
        with np.errstate(all="ignore"):  # A trial step may overshoot.
            solver.step()
        vector = unknowns.expand(solver.y)
        if solver.status == "failed":
            return path._replace(failure=f"the step shrank to nothing at t = {solver.t:.4g}")
        spectrum = np.linalg.eigvalsh(vector[overlaps])
        if spectrum[0] < -_IMPOSSIBLE * tol * (1 + spectrum[-1]):
            return path._replace(
                failure=f"no networks have the overlaps reached at t = {solver.t:.4g}; lower tol"
            )
        reached = int(np.searchsorted(times, solver.t, side="right"))
        if reached > saved:
            values = solver.dense_output()(times[saved:reached]).T
            path.vectors[saved:reached], saved = unknowns.expand(values), reached
        if _largest_square(widths, vector) > limit:
            return path._replace(diverged_at=float(solver.t))
        if solver.status == "finished":
            return path
        solver.atol = np.maximum(solver.atol, tol * _scales(widths, vector)[leaders])
    return path._replace(failure=f"{max_steps:,} steps reached t = {solver.t:.4g}; raise max_steps")


def _largest_square(widths: Widths, vector: Vector) -> float:
    overlaps, outer = places(widths)
    return max(vector[overlaps].max(), (vector[outer] ** 2).max())


def _scales(widths: Widths, vector: Vector) -> Vector:
    """The size of each entry below which its error counts as absolute: 1, or less if all is small.

    A student whose weights are all small is next to the saddle at zero, so its size matters.
    """
    k, (overlaps, outer) = widths.student, places(widths)
    norms, weights = np.sqrt(np.abs(vector[overlaps.diagonal()])), np.abs(vector[outer])
    student = max(norms[:k].max(), weights[:k].max()) or 1.0
    length, weight = (np.clip(sizes[k:].max() or 1, 1e-100, 1) for sizes in (norms, weights))
    lengths = np.repeat([np.clip(student, 1e-100, length), length], widths)
    scales = np.full(len(vector), np.clip(student, 1e-100, weight))
    scales[overlaps] = np.outer(lengths, lengths)
    return scales
