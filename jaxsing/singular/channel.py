"""The evidence for a channel: a valley that falls toward a minimum at infinity.

In a channel two units merge while their output weights grow apart as 1/gap. (A unit can also
merge with its own mirror image, and become linear.) The loss on the valley's floor is then
L∞ + c·gap², with c > 0. Following it with the flow would take for ever, so this samples the
floor at gaps that halve, and checks that law.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.base import Mask, PerLane, Surface, Weights
from jaxsing.landscape.lanes import select, stored, total
from jaxsing.network.form import PLAIN
from jaxsing.singular.distances import Neighbours, norms
from jaxsing.singular.newton import Limit, merged_gap, newton_step, reach, transfers
from jaxsing.singular.setting import Setting

_FIRST_WIDENING = 1.25
# Rounding grows along a channel and soon hides its slope, so a search that fails starts again
# from further back: where |wᵢ − wⱼ| is each of these times Σ|v|,
_RESTARTS = (np.inf, 48.0, 12.0, 3.0)
_WIDEST_GAP = 0.1  # unless the gap would then be wider than this.
_ALSO_MERGING = 0.1  # Pairs this tight, beside the tightest, are taken to merge with it.
_OFF_FLOOR = 0.2  # How far Newton's method may move the inner weights, over the first gap.
_FALL_RATIO = (3.3, 4.8)  # Of one halving's fall in loss to the next. The law gives 4.
_MOST_STEPS = 36
_MOST_SETBACKS = 4
_MORE_DAMPING = 1e3


class _Descent(NamedTuple):
    turn: Array
    searching: Mask
    weights: Weights
    guess: Weights  # Where the present sample was predicted to be.
    centres: Weights  # Of the merging pairs, at the last sample.
    loss: PerLane  # At the last sample.
    fall: PerLane  # From the sample before that.
    damping: PerLane
    setbacks: PerLane
    limit: Limit


def find_channel(setting: Setting, start: Weights, start_loss: PerLane, wanted: Mask) -> Limit:
    """Sample the valley from just behind the state and, if need be, from further back."""
    form = setting.surface.form
    none = Limit(jnp.zeros_like(wanted), start, start[:, :-1], jnp.zeros(wanted.shape))
    # Weight decay leaves no channels. The law below is for one output, and for smooth units.
    if setting.task.weight_decay is not None or form.outputs > 1 or form.rescales:
        return none
    surface, close = setting.surface, setting.neighbours(start)
    merging = _merging_units(surface, start, close)
    size = stored(jnp.abs(close.gap(start)[:, -1]) / surface.teacher_size[None])
    wanted &= merging.any(0) & (setting.trained | ~surface.form.exists(start)).all((0, 1))

    def attempt(index: Array, carry: tuple[Array, Limit]) -> tuple[Array, Limit]:
        tried, limit = carry
        widening = jnp.minimum(size / jnp.array(_RESTARTS)[index], _WIDEST_GAP / close.distance)
        widening = stored(jnp.maximum(widening, _FIRST_WIDENING))
        fresh = stored(wanted & ~limit.found & (merging & (widening > 1.5 * tried)).any(0))
        # From far back the wall is many gaps behind the state, whose own loss is blurred.
        blur = jnp.where(index > 0, surface.rounding(start), -surface.rounding(start))
        limit = _descend(setting, start, close, merging, widening, start_loss - blur, fresh, limit)
        return jnp.where(fresh[None], widening, tried), limit

    return jax.lax.fori_loop(0, len(_RESTARTS), attempt, (jnp.zeros_like(size), none))[1]


def _descend(
    setting: Setting,
    start: Weights,
    close: Neighbours,
    merging: Bool[Array, "k *lanes"],
    widening: Float[Array, "k *lanes"],
    start_loss: PerLane,
    wanted: Mask,
    so_far: Limit,
) -> Limit:
    """Each sample must be a strict minimum at its gap, slope inward, and lie below the last.

    The first is behind the state and must lie above it. The flow never climbs, so it cannot leave.
    """
    surface, first = setting.surface, _scale_gaps(start, close, merging, widening)
    scale, size = setting.scale(first), stored(surface.size(first))
    merged = transfers(start, close, merged_gap(surface, start))
    leeway = stored(_OFF_FLOOR * jnp.where(merging, widening * close.distance, 0.0).max(0))

    def iterate(last: _Descent) -> _Descent:
        along_gap = jnp.where(surface.form.is_outer(start), 0.0, close.gap(last.weights))
        along_gap = stored(along_gap * (size[None] / norms(along_gap))[:, None])
        held = stored(jnp.where(merging[:, None], along_gap, merged))
        newton = newton_step(setting, last.weights, close, held, last.damping)
        weights = stored(last.weights + jnp.where(newton.positive[None, None], newton.step, 0.0))
        rounding, loss = surface.rounding(weights), newton.loss - newton.gain
        # Just off the floor the curvature can be negative. One damped step settles onto it.
        damping = jnp.maximum(_MORE_DAMPING * last.damping, jnp.sqrt(rounding * newton.loss))
        setbacks = jnp.where(newton.positive, last.setbacks, last.setbacks + 1)
        stray = reach((weights - last.guess)[:, :-1], scale[:, :-1])
        searching = last.searching & (setbacks <= _MOST_SETBACKS) & (stray < leeway)
        on_floor = stored(newton.positive & (last.damping == 0) & (newton.gain < rounding))

        inward = (~merging | (total(close.gap(newton.step) * along_gap, 1) < 0)).all(0)
        fall = last.loss - loss
        traps = jnp.isfinite(last.loss) | (start_loss < loss)
        searching = stored(searching & (~on_floor | (traps & inward & (fall > rounding))))
        lawful = (last.fall > _FALL_RATIO[0] * fall) & (last.fall < _FALL_RATIO[1] * fall)
        confirmed = stored(searching & on_floor & lawful)
        centres = stored(weights - merging[:, None] * close.gap(weights) / 2)
        # Both are even in the gap, so a third of the last change is still to come.
        end = centres + (centres - last.centres) / 3
        found = Limit(confirmed, weights, end[:, :-1], loss - fall / 3)
        guess = _scale_gaps(weights, close, merging, jnp.full(merging.shape, 0.5))
        return _Descent(
            last.turn + 1,
            searching & ~confirmed,
            *select(on_floor, (guess, guess, centres, loss, fall), (weights, *last[3:7])),
            damping=jnp.where(newton.positive, 0.0, damping),
            setbacks=jnp.where(on_floor, 0.0, setbacks),
            limit=select(confirmed, found, last.limit),
        )

    unknown, zero = jnp.full(wanted.shape, jnp.inf), jnp.zeros(wanted.shape)
    return jax.lax.while_loop(
        lambda descent: descent.searching.any() & (descent.turn < _MOST_STEPS),
        iterate,
        _Descent(jnp.array(0), wanted, first, first, first, unknown, unknown, zero, zero, so_far),
    ).limit


def _merging_units(
    surface: Surface, weights: Weights, close: Neighbours
) -> Bool[Array, "k *lanes"]:
    """The tightest pairs of mutual neighbours whose output weights pull against each other."""
    mutual = total(close.signs * close.signs.swapaxes(0, 1), 1) > 0
    outer, difference = weights[:, -1], close.gap(weights)[:, -1]
    opposed = jnp.abs(difference) > jnp.abs(2 * outer - difference)
    apart = close.distance >= merged_gap(surface, weights)[None]
    tightness = stored(jnp.where(mutual & opposed & apart, jnp.abs(difference) / close.distance, 0))
    return stored(tightness > _ALSO_MERGING * tightness.max(0)[None])


def _scale_gaps(
    weights: Weights,
    close: Neighbours,
    merging: Bool[Array, "k *lanes"],
    factor: Float[Array, "k *lanes"],
) -> Weights:
    """Scale the gaps, and keep each pair's function to second order in its gap.

    In the paper's coordinates this keeps v, w and (1 − z²)‖u‖², the terms of its eq. (34).
    """
    gap = close.gap(weights)
    difference = gap[:, -1]
    joint = 2 * weights[:, -1] - difference
    new_difference = stored(
        jnp.sign(difference) * jnp.sqrt(joint**2 + (difference**2 - joint**2) / factor**2)
    )
    shift = stored(joint * (1 - factor**2) / (difference + factor * new_difference) + factor - 1)
    by_inner, by_outer = gap * shift[:, None], (new_difference - difference)[:, None]
    change = jnp.where(PLAIN.is_outer(weights), by_outer, by_inner)
    return stored(weights + jnp.where(merging[:, None], change / 2, 0.0))
