"""The evidence for a local minimum."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.base import Mask, PerLane, Weights
from jaxsing.landscape.lanes import stored
from jaxsing.singular.newton import Limit, merged_gap, newton_step, reach, transfers
from jaxsing.singular.setting import Setting

# Distances are in the units of `natural_scale`.
_CLOSE_BY = 1e-2  # How far a state may be from the minimum that it is said to be at.
_CONVERGED = 1e-5  # The last Newton step. The error after it is far smaller.
_MERGING = 1e-3  # Closer units are first taken to the singular line, to see if they end on it.
_MERGING_STEPS = 4
_MOST_STEPS = 12


class _Search(NamedTuple):
    turn: Array
    searching: Mask
    weights: Weights
    found: Mask
    loss: PerLane
    becalmed: Mask


def find_minimum(setting: Setting, start: Weights, wanted: Mask) -> tuple[Limit, Mask]:
    """Run Newton's method. It must converge close by, with positive curvature all the way.

    Also say whether the start is becalmed: without slope or negative curvature beyond rounding.
    """
    surface = setting.surface
    scale, rounding = setting.scale(start), stored(surface.rounding(start))

    def iterate(last: _Search) -> _Search:
        # The first turn only looks, and gives rounding the benefit of the doubt.
        looking, early = last.turn == 0, last.turn <= _MERGING_STEPS
        close = setting.neighbours(last.weights)
        within = jnp.where(early, _MERGING, merged_gap(surface, last.weights))
        held = transfers(last.weights, close, jnp.where(looking, 0.0, within))
        newton = newton_step(setting, last.weights, close, held, looking * 2 * rounding)
        calm = wanted & newton.positive & (newton.gain < rounding)

        moving = last.searching & ~looking
        weights = stored(last.weights + jnp.where(moving[None, None], newton.step, 0.0))
        sound = (looking | newton.positive) & (reach(weights - start, scale) < _CLOSE_BY)
        searching = stored(last.searching & sound)
        converged = stored(searching & ~early & (reach(newton.step, scale) < _CONVERGED))
        return _Search(
            last.turn + 1,
            searching & ~converged,
            weights,
            last.found | converged,
            jnp.where(converged, newton.loss - newton.gain, last.loss),
            jnp.where(looking, calm, last.becalmed),
        )

    nowhere = jnp.zeros_like(wanted)
    end = jax.lax.while_loop(
        lambda search: search.searching.any() & (search.turn <= _MOST_STEPS),
        iterate,
        _Search(jnp.array(0), wanted, start, nowhere, jnp.zeros(wanted.shape), nowhere),
    )
    found = end.found
    if surface.form.rescales:
        # A dead unit sits on a kink, where the curvature says nothing of the ways out.
        found &= ~setting.is_negligible(setting.view(end.weights)).any(0)
    return Limit(found, end.weights, end.weights[:, :-1], end.loss), end.becalmed
