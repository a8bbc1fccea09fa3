"""Newton steps that also say whether the curvature is positive beyond rounding."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import Expansion, Mask, Matrix, PerLane, Surface, Weights
from jaxsing.landscape.factor import factorise
from jaxsing.landscape.lanes import identity, skip_unless, stored, total
from jaxsing.singular.distances import Neighbours, norms
from jaxsing.singular.setting import Setting
from jaxsing.singular.ties import restrain

_MERGED = 1e-6  # The gap below which two units count as one, at the teacher's scale of weights.


class NewtonStep(NamedTuple):
    """The step from a point, and what was found there."""

    step: Weights
    loss: PerLane
    gain: PerLane  # The fall in loss that the step predicts.
    positive: Mask


class Limit(NamedTuple):
    """A limit of the flow, in the lanes where one was `found`."""

    found: Mask
    nearby: Weights  # A state at the limit, or well on its way there.
    inner: Float[Array, "k n *lanes"]
    loss: PerLane


def reach(step: Weights, scale: Weights) -> PerLane:
    """The length of a step in natural units."""
    return jnp.abs(step / scale).max((0, 1))


def merged_gap(surface: Surface, weights: Weights) -> PerLane:
    """How close two units must be to act as one. Large output weights magnify any gap."""
    return _MERGED * surface.teacher_size / surface.size(weights)


def transfers(weights: Weights, close: Neighbours, within: PerLane) -> Weights:
    """For `newton_step`: hold still the share of output weight between units this close."""
    is_outer = identity(weights.shape[1], within.ndim)[-1:]
    return stored(is_outer * (close.distance < within[None])[:, None])


def newton_step(
    setting: Setting, weights: Weights, close: Neighbours, held: Weights, damping: PerLane
) -> NewtonStep:
    """One Newton step, with the gap of each unit i held still in the direction `held[i]`.

    Rotations outside the teacher, rescalings of a ReLU and breaches of the ties are held too. In
    every other direction the curvature plus `damping` must exceed rounding for the step to count
    as `positive`.
    """
    surface = setting.surface
    loss, gradient, hessian = surface.expand(weights)
    size = surface.size(weights)
    hessian = restrain(hessian, setting.ties, size)
    holding = stored((held**2).sum((0, 1))) != 0
    hessian = skip_unless(holding, lambda matrix: _hold_gaps(matrix, close, held), hessian)
    if (outside := setting.outside) is not None:
        hessian = skip_unless(
            outside != 0, lambda matrix: _hold_rotations(matrix, weights, outside, size), hessian
        )
    if surface.form.rescales and setting.task.weight_decay is None:
        hessian = _hold_rescalings(hessian, weights, setting)
    return step_from(setting, weights, Expansion(loss, gradient, hessian), damping)


def step_from(setting: Setting, weights: Weights, here: Expansion, damping: PerLane) -> NewtonStep:
    """Newton's step in the trained weights, given the expansion at `weights`."""
    margin = (setting.surface.rounding(weights) - damping)[None, None] / setting.scale(weights) ** 2
    factors = factorise(here.hessian, stored(jnp.where(setting.trained, -margin, jnp.inf)))
    step = stored(-factors.solve(here.gradient))
    return NewtonStep(step, here.loss, -(here.gradient * step).sum((0, 1)) / 2, factors.positive)


def _hold_gaps(hessian: Matrix, close: Neighbours, held: Weights) -> Matrix:
    k, _, *lanes = held.shape
    members = identity(k, len(lanes)) - close.signs
    directions = stored(members[:, :, None] * held[:, None]).reshape(k, -1, *lanes)
    return hessian + total(directions[:, :, None] * directions[:, None], 0)


def _hold_rescalings(hessian: Matrix, weights: Weights, setting: Setting) -> Matrix:
    """Add g gᵀ for the direction g = (Jᵢ, −wᵢ) of each unit, if both of its layers are trained."""
    form = setting.surface.form
    free = setting.trained.all(1, keepdims=True)
    held = jnp.where(free, jnp.where(form.is_outer(weights), -weights, weights), 0.0)
    alone = Neighbours(jnp.zeros((len(weights), *weights[:, 0].shape)), weights[:, 0])
    return _hold_gaps(hessian, alone, stored(held))


def _hold_rotations(
    hessian: Matrix, weights: Weights, outside: Float[Array, "n n *lanes"], size: PerLane
) -> Matrix:
    """Add g gᵀ for the direction g of each rotation in a plane outside the teacher."""
    outside = jnp.pad(outside, [(0, weights.shape[1] - len(outside))] * 2 + [(0, 0)] * size.ndim)
    part = stored(total(weights[:, :, None] * outside[None], 1))
    part = stored(part * (size / jnp.sqrt(1 + norms(part).max(0) ** 4))[None, None])
    overlap = stored(total(part[:, None] * part[None], 2))
    swapped = part.swapaxes(0, 1)[None, :, :, None] * part[:, None, None]
    penalty = overlap[:, None, :, None] * outside[None, :, None] - swapped
    return hessian + penalty.reshape(hessian.shape)
