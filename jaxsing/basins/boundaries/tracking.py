"""Edge tracking: follow the flow along a boundary, between two runs that keep it bracketed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsing.basins.boundaries.bracket import Bracket, narrow
from jaxsing.basins.boundaries.labeller import Labeller
from jaxsing.basins.boundaries.saddle import Terrain
from jaxsing.basins.sweep import sweep
from jaxsing.network.order import from_rows, host_rows
from jaxsing.singular.critical import Rows, expand_one

_PARTED = 1e-2  # The separation at which the pair is bisected again.
_TIMES = np.geomspace(1e-2, 1e10, 64)  # At which the pair is looked at, in units of 1/rate.
_CREEPING = 1e-2  # A round that moves the pair less has it on a ridge.
_MOST_COASTED = 0.2  # From one check of the two sides to the next.
_MOST_COASTING_STEPS, _COASTING_TOL = 500, 1e-6


def track(bracket: Bracket, terrain: Terrain, labeller: Labeller, width: float) -> Iterator[Rows]:
    """States further and further along the boundary, for as long as it can be bracketed."""
    may_coast = labeller.settings["rule"] == "gradient"
    while (pair := _advance(bracket, labeller)) is not None:
        yield (state := pair.mean(0))
        found, advanced = None, _around(pair, bracket)
        if may_coast and bracket.separation(state, bracket.pair[0]) < _CREEPING:
            found = narrow(_coast(advanced, terrain), labeller, width)
        if found is None or found.far != bracket.far:
            found = narrow(advanced, labeller, width)
        if found is None:
            return
        bracket = found


def _around(pair: np.ndarray, like: Bracket) -> Bracket:
    """Integration error moves the boundary a little, so look beyond the pair too."""
    return like._replace(ends=pair, low=-0.5, high=1.5)


def _advance(bracket: Bracket, labeller: Labeller) -> np.ndarray | None:
    """The pair just before it parts. A run to t = 1 at c times the rate is a run to t = c."""
    rate = tuple(part / max(labeller.rate) * _TIMES for part in labeller.rate)
    options: dict[str, Any] = {**labeller.options, "rate": rate}
    basins = sweep(from_rows(bracket.pair[:, None]), labeller.teacher, 1.0, **options)
    paths = host_rows(basins.final)
    together = (bracket.separation(*paths) < _PARTED) & (basins.t == 1).all(0)
    count = np.append(together, False).argmin()
    return paths[:, count - 1] if count else None


def _coast(bracket: Bracket, terrain: Terrain) -> Bracket:
    """A bracket across the ridge, much further on.

    Where runs part far faster than they move on, the boundary is the crest of a ridge. The flow
    with its unstable direction v reversed, dθ/dt = −(I − 2 v vᵀ) ∇L, stays on that crest.
    """
    from scipy.integrate import BDF

    # A point is the change since `state` over √η, so that every coordinate has a rate of 1.
    state, root = bracket.at(0.5), np.sqrt(terrain.rates[terrain.trained])

    def reversed_flow(point: np.ndarray) -> tuple[Any, Any, Any]:
        here = expand_one(state + terrain.spread(root * point), terrain.teacher, terrain.trained)
        hessian = root[:, None] * here.hessian * root
        unstable = np.linalg.eigh(hessian).eigenvectors[:, 0]
        mirror = 2 * np.outer(unstable, unstable) - np.eye(len(point))
        return mirror @ (root * here.gradient), mirror @ hessian, unstable

    solver = BDF(
        lambda _, point: reversed_flow(point)[0],
        0.0,
        np.zeros(len(root)),
        _TIMES[-1],
        jac=lambda _, point: reversed_flow(point)[1],
        rtol=_COASTING_TOL,
        atol=_COASTING_TOL * bracket.scale(state).ravel()[terrain.trained] / root,
    )
    for _ in range(_MOST_COASTING_STEPS):
        solver.step()
        end = state + terrain.spread(root * solver.y)
        if solver.status != "running" or bracket.separation(end, state) > _MOST_COASTED:
            break
    across = terrain.spread(root * reversed_flow(solver.y)[2])
    across *= _PARTED / 10 / np.abs(across / bracket.scale(end)).max()
    across *= np.sign(np.vdot(across, bracket.ends[1] - bracket.ends[0]))
    return _around(end + np.stack([-across, across]), bracket)
