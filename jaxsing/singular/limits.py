"""The evidence for a local minimum, and for a channel to a minimum at infinity."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.lanes import select, stored
from jaxsing.landscape.surface import Mask, PerLane, Surface, Weights
from jaxsing.singular.distances import neighbours, norms
from jaxsing.singular.newton import (
    NewtonStep,
    Setting,
    merged_gap,
    natural_scale,
    newton_step,
    reach,
)

# Distances are in the natural units of `natural_scale`.
_CLOSE_BY = 1e-2  # How far a state may be from the minimum that it is said to be at.
_CONVERGED = 1e-5  # The last Newton step. The error after it is far smaller.
_MERGING = 1e-3  # Closer units are first taken to the singular line, to see if they end on it.
_MERGING_STEPS = 4
_MINIMUM_STEPS = 12

_LONGEST_STEP = 0.05  # Of the inner weights along a channel.
_LONGEST_PATH = 0.25
_OFF_FLOOR = 0.05  # How far the output weights may be from their optimum in a channel.
_CLOSING = 0.25  # The share of a gap that may be left by a Newton step that is said to close it.
_LARGEST_OUTER = 4.0  # Times Σ|v|. Further along a channel, rounding hides its slope.
_CHANNEL_STEPS = 12


class Limit(NamedTuple):
    """A limit of the flow, in the lanes where one was `found`."""

    found: Mask
    nearby: Weights  # A state at the limit, or well on its way there.
    inner: Float[Array, "k n *lanes"]
    loss: PerLane


class _Search(NamedTuple):
    turn: Array
    searching: Mask
    weights: Weights
    limit: Limit


def find_minimum(setting: Setting, start: Weights, wanted: Mask) -> Limit:
    """Run Newton's method. It must converge close by, with positive curvature all the way."""
    surface = setting.surface
    scale = natural_scale(surface, start)

    def iterate(search: _Search) -> _Search:
        early = search.turn < _MERGING_STEPS
        hold_within = jnp.where(early, _MERGING, merged_gap(surface, search.weights))
        newton = newton_step(setting, search.weights, hold_within)
        weights = stored(search.weights + newton.step)
        sound = search.searching & newton.positive & (reach(weights - start, scale) < _CLOSE_BY)
        converged = sound & ~early & (reach(newton.step, scale) < _CONVERGED)
        limit = _limit(surface, converged, weights, weights, newton)
        return _Search(
            search.turn + 1, sound & ~converged, weights, select(converged, limit, search.limit)
        )

    return jax.lax.while_loop(
        lambda search: search.searching.any() & (search.turn < _MINIMUM_STEPS),
        iterate,
        _begin(start, wanted),
    ).limit


def find_channel(setting: Setting, start: Weights, wanted: Mask) -> Limit:
    """Follow the valley by Newton's method, with the output weights held at their optimum.

    That turns a channel into an ordinary minimum at a gap of zero between two units: the loss
    is L∞ + c·gap² with c > 0. The evidence is two successive Newton steps that aim at a gap of
    zero while the output weights grow as 1/gap, and positive curvature all the way.
    """
    surface = setting.surface
    start = _back_up(surface, start)
    scale = natural_scale(surface, start)
    is_outer = jnp.zeros(start.shape, bool).at[:, -1].set(True)

    def iterate(carry: tuple[_Search, PerLane]) -> tuple[_Search, PerLane]:
        search, loss_when_closing = carry
        # Even turns settle the output weights, and odd turns move along the valley.
        settling = search.turn % 2 == 0
        here = setting._replace(trained=setting.trained & (is_outer | ~settling))
        newton = newton_step(here, search.weights, merged_gap(surface, search.weights))
        closing, centres, fraction = _aim(surface, search.weights, newton)
        weights = stored(search.weights + jnp.where(settling, 1, fraction)[None, None] * newton.step)

        moved = jnp.where(is_outer == (search.turn == 0), weights - start, 0.0)
        allowed = jnp.where(search.turn == 0, _OFF_FLOOR, _LONGEST_PATH)
        sound = search.searching & newton.positive & (reach(moved, scale) < allowed)
        closing &= sound & ~settling
        confirmed = closing & (loss_when_closing - newton.loss > surface.rounding(search.weights))
        limit = _limit(surface, confirmed, search.weights, centres, newton)
        search = _Search(
            search.turn + 1, sound & ~confirmed, weights, select(confirmed, limit, search.limit)
        )
        return search, jnp.where(settling, loss_when_closing, jnp.where(closing, newton.loss, 0))

    return jax.lax.while_loop(
        lambda carry: carry[0].searching.any() & (carry[0].turn < 2 * _CHANNEL_STEPS),
        iterate,
        (_begin(start, wanted & setting.trained.all((0, 1))), jnp.zeros(wanted.shape)),
    )[0].limit


def _aim(surface: Surface, weights: Weights, newton: NewtonStep) -> tuple[Mask, Weights, PerLane]:
    """Whether the step heads into a channel, where the units end, and how much of it to take."""
    close, scale = newton.neighbours, natural_scale(surface, weights)
    gap, change = close.gap(weights), close.gap(newton.step)
    apart = close.distance >= merged_gap(surface, weights)[None]
    closes = stored(
        apart
        & (norms((gap + change)[:, :-1]) < _CLOSING * close.distance)
        & (change[:, -1] / gap[:, -1] > 1 - _CLOSING)
    )
    # What is left is even in the gap, so half of the Newton step lands on its limit.
    drift = stored(newton.step - closes[:, None] * change / 2)
    centres = weights - closes[:, None] * gap / 2 + drift / 2
    closing = closes.any(0) & (reach(drift[:, :-1], scale[:, :-1]) < _CLOSE_BY)
    shrinkage = jnp.where(apart, norms(change[:, :-1]) / close.distance, 0.0).max(0)
    overreach = reach(newton.step[:, :-1], scale[:, :-1]) / _LONGEST_STEP
    return closing, centres, 1 / jnp.maximum(1, jnp.maximum(2 * shrinkage, overreach))


def _back_up(surface: Surface, weights: Weights) -> Weights:
    """Move nearly merged pairs with huge output weights back along their valley.

    Widening the gap and shrinking the weights in proportion keeps the function to second order.
    """
    close = neighbours(weights)
    gap = close.gap(weights)
    too_large = jnp.abs(gap[:, -1]) / (2 * _LARGEST_OUTER * surface.teacher_size[None])
    room = 2 * _LONGEST_STEP / close.distance
    widening = jnp.maximum(1, jnp.minimum(too_large, room))[:, None]
    change = jnp.concatenate([gap[:, :-1] * (widening - 1), gap[:, -1:] * (1 / widening - 1)], 1)
    apart = close.distance >= merged_gap(surface, weights)[None]
    return stored(weights + jnp.where(apart[:, None], change / 2, 0.0))


def _begin(start: Weights, wanted: Mask) -> _Search:
    nothing = Limit(jnp.zeros_like(wanted), start, start[:, :-1], jnp.zeros(wanted.shape))
    return _Search(jnp.array(0), wanted, start, nothing)


def _limit(surface: Surface, found: Mask, nearby: Weights, end: Weights, last: NewtonStep) -> Limit:
    loss = last.loss - last.gain
    # A limit with no loss left is a solution, which the run has yet to reach.
    return Limit(found & (loss > 2 * surface.rounding(nearby)), nearby, end[:, :-1], loss)
