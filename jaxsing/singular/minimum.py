"""The evidence for a local minimum."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.lanes import select, stored
from jaxsing.landscape.surface import Mask, Weights
from jaxsing.singular.distances import neighbours
from jaxsing.singular.newton import (
    Limit,
    Setting,
    merged_gap,
    natural_scale,
    newton_step,
    no_limit,
    reach,
    transfers,
)

# Distances are in the units of `natural_scale`.
_CLOSE_BY = 1e-2  # How far a state may be from the minimum that it is said to be at.
_CONVERGED = 1e-5  # The last Newton step. The error after it is far smaller.
_MERGING = 1e-3  # Closer units are first taken to the singular line, to see if they end on it.
_MERGING_STEPS = 4
_MOST_STEPS = 12


def find_minimum(setting: Setting, start: Weights, wanted: Mask) -> Limit:
    """Run Newton's method. It must converge close by, with positive curvature all the way."""
    surface = setting.surface
    scale = natural_scale(surface, start)

    def iterate(carry: tuple[Array, Mask, Weights, Limit]) -> tuple[Array, Mask, Weights, Limit]:
        turn, searching, weights, limit = carry
        early, close = turn < _MERGING_STEPS, neighbours(weights)
        within = jnp.where(early, _MERGING, merged_gap(surface, weights))
        newton = newton_step(setting, weights, close, transfers(weights, close, within))
        weights = stored(weights + newton.step)
        searching &= newton.positive & (reach(weights - start, scale) < _CLOSE_BY)
        converged = stored(searching & ~early & (reach(newton.step, scale) < _CONVERGED))
        found = Limit(converged, weights, weights[:, :-1], newton.loss - newton.gain)
        return turn + 1, searching & ~converged, weights, select(converged, found, limit)

    return jax.lax.while_loop(
        lambda carry: carry[1].any() & (carry[0] < _MOST_STEPS),
        iterate,
        (jnp.array(0), wanted, start, no_limit(start)),
    )[3]
