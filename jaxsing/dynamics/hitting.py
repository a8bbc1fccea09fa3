"""The time at which the loss first falls below a target."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import PerLane, Surface, Weights
from jaxsing.landscape.lanes import stored
from jaxsing.singular.diagnosis import is_solved

Sample = Float[Array, "3 *lanes"]  # t, L and −dL/dt at the end of a step.

_BISECTIONS = 36


class Bracket(NamedTuple):
    """The last step above the target and the first below it. Time is infinite until one is seen."""

    above: Sample
    below: Sample


def observe(
    bracket: Bracket, surface: Surface, target: PerLane, weights: Weights, sample: Sample
) -> Bracket:
    """Note one step. A loss that only rounding took below the target does not count."""
    loss = sample[1]
    reached = (loss <= target) & (surface.rounding(weights) <= target)
    reached = stored(reached | is_solved(surface, weights, loss))
    waiting = jnp.isinf(bracket.below[0])
    return Bracket(
        jnp.where((waiting & ~reached)[None], sample, bracket.above),
        jnp.where((waiting & reached)[None], sample, bracket.below),
    )


def hitting_time(bracket: Bracket, target: PerLane) -> PerLane:
    """Interpolate log L by a cubic, which is exact for the usual exponential fall."""
    (t0, loss0, descent0), (t1, loss1, descent1) = bracket
    loss1 = jnp.maximum(loss1, jnp.finfo(float).tiny)
    fall = jnp.log(loss0 / loss1)
    goal = stored(jnp.log(loss0 / target) / fall)
    # Slopes of at most 3 keep the cubic monotonic.
    slope0, slope1 = (
        stored(jnp.minimum((t1 - t0) * descent / loss / fall, 3))
        for descent, loss in [(descent0, loss0), (descent1, loss1)]
    )

    def bisect(_: int, carry: tuple[PerLane, Array]) -> tuple[PerLane, Array]:
        s, width = carry
        progress = s + s * (1 - s) * ((slope0 - 1) * (1 - s) - (slope1 - 1) * s)
        return s + jnp.where(progress < goal, width, -width), width / 2

    s, _ = jax.lax.fori_loop(0, _BISECTIONS, bisect, (jnp.full_like(t0, 0.5), jnp.array(0.25)))
    return jnp.where(jnp.isinf(t0) | jnp.isinf(t1), jnp.abs(t1), t0 + s * (t1 - t0))
