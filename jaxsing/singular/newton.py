"""Newton steps that also say whether the curvature is positive beyond rounding."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.base import Mask, Matrix, PerLane, Surface, Weights
from jaxsing.landscape.factor import factorise
from jaxsing.landscape.lanes import identity, skip_unless, stored, total
from jaxsing.singular.distances import Neighbours, norms
from jaxsing.singular.ties import Ties, restrain

_MERGED = 1e-6  # The gap below which two units count as one, at the teacher's scale of weights.


class Setting(NamedTuple):
    """The problem that a state is judged in."""

    surface: Surface
    trained: Bool[Array, "k n+1 *lanes"]
    ties: Ties
    outside: Float[Array, "n n *lanes"]  # See `outside_teacher`.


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


def no_limit(start: Weights) -> Limit:
    """The result of a search before it has found anything."""
    lanes = start.shape[2:]
    return Limit(jnp.zeros(lanes, bool), start, start[:, :-1], jnp.zeros(lanes))


def outside_teacher(teacher: Any) -> Float[Array, "*batch n n"]:
    """The projector onto the inputs that the teacher ignores, or zero if there are under two.

    Rotating those inputs changes no loss, so a minimum that uses them is a continuum.
    `teacher` has the shape `(*batch, m, n+1)`, in JAX or in NumPy.
    """
    xp, n = teacher.__array_namespace__(), teacher.shape[-1] - 1
    inner = xp.where(teacher[..., -1:] == 0, 0.0, teacher[..., :-1])
    _, singular_values, basis = xp.linalg.svd(inner, full_matrices=False)
    used = (singular_values > 1e-12 * singular_values[..., :1])[..., None]
    outside = xp.broadcast_to(xp.eye(n), (*inner.shape[:-2], n, n)) - basis.mT @ (used * basis)
    return xp.where(n - used.sum(-2, keepdims=True) > 1, outside, 0.0)


def natural_scale(surface: Surface, weights: Weights) -> Weights:
    """The change in each weight that matters as much as any other: its unit of distance."""
    inner = jnp.sqrt(1 + total(weights[:, :-1] ** 2, 1))[:, None]
    outer = jnp.broadcast_to(surface.size(weights)[None, None], inner.shape)
    return stored(jnp.concatenate([jnp.broadcast_to(inner, weights[:, :-1].shape), outer], axis=1))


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

    Rotations outside the teacher and breaches of the ties are held too. In every other direction
    the curvature plus `damping` must exceed rounding for the step to count as `positive`.
    """
    surface = setting.surface
    loss, gradient, hessian = surface.expand(weights)
    scale, size = natural_scale(surface, weights), surface.size(weights)
    hessian = restrain(hessian, setting.ties, size)
    hessian = skip_unless(held != 0, lambda matrix: _hold_gaps(matrix, close, held), hessian)
    hessian = skip_unless(
        setting.outside != 0,
        lambda matrix: _hold_rotations(matrix, weights, setting.outside, size),
        hessian,
    )
    margin = (surface.rounding(weights) - damping)[None, None] / scale**2
    factors = factorise(hessian, stored(jnp.where(setting.trained, -margin, jnp.inf)))
    step = stored(-factors.solve(gradient))
    return NewtonStep(step, loss, -(gradient * step).sum((0, 1)) / 2, factors.positive)


def _hold_gaps(hessian: Matrix, close: Neighbours, held: Weights) -> Matrix:
    k, _, *lanes = held.shape
    members = identity(k, len(lanes)) - close.signs
    directions = stored(members[:, :, None] * held[:, None]).reshape(k, -1, *lanes)
    return hessian + total(directions[:, :, None] * directions[:, None], 0)


def _hold_rotations(
    hessian: Matrix, weights: Weights, outside: Float[Array, "n n *lanes"], size: PerLane
) -> Matrix:
    """Add g gᵀ for the direction g of each rotation in a plane outside the teacher."""
    outside = jnp.pad(outside, [(0, 1)] * 2 + [(0, 0)] * size.ndim)
    part = stored(total(weights[:, :, None] * outside[None], 1))
    part = stored(part * (size / jnp.sqrt(1 + norms(part).max(0) ** 4))[None, None])
    overlap = stored(total(part[:, None] * part[None], 2))
    swapped = part.swapaxes(0, 1)[None, :, :, None] * part[:, None, None]
    penalty = overlap[:, None, :, None] * outside[None, :, None] - swapped
    return hessian + penalty.reshape(hessian.shape)
