"""Exact symmetries of a start, which the true flow keeps for ever and rounding would break.

A tie says that two weights are equal or opposite, or that one is zero. Equal units, dead
units and mirror images under a symmetric teacher are all sets of ties. They are stored as one
code for each weight: ±(1 + the index of the first weight that it is tied to), or 0 for zero.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsing.landscape.base import Mask, Matrix, PerLane, Surface, Weights
from jaxsing.landscape.lanes import flat, identity, shared, skip_unless, stored

Ties = Float[Array, "k n+1 *lanes"]

_SAME_GRADIENT = 1e-13  # Relative. Closer gradients differ by rounding alone.


def no_ties(weights: Weights) -> Ties:
    """The codes of a start with no symmetry."""
    k, width, *lanes = weights.shape
    codes = jnp.arange(1.0, k * width + 1).reshape(k, width)
    return jnp.broadcast_to(shared(codes, len(lanes)), weights.shape)


def find_ties(
    surface: Surface,
    weights: Weights,
    trained: Bool[Array, "k n+1 *lanes"],
    largest_input: Array | float = 1.0,
) -> Ties:
    """The ties among `weights` that the flow preserves.

    Start from every coincidence. Put unrelated values into the tied groups, and split the
    groups whose members then have different gradients, until none splits.
    """
    k, width, *lanes = weights.shape
    index = flat(no_ties(weights))
    is_outer = flat(jnp.broadcast_to(surface.form.is_outer(weights), weights.shape))
    size = jnp.where(surface.teacher_size > 0, surface.teacher_size, 1.0)[None]
    typical = jnp.where(is_outer, size / k, 1 / math.sqrt(width) / largest_input)
    tolerance = _SAME_GRADIENT * jnp.where(is_outer, size, size**2)

    def leaders(related: Bool[Array, "p p *lanes"]) -> Float[Array, "p *lanes"]:
        return stored(jnp.where(related, index[None], index[:, None]).min(1))

    def split(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        sign, leader, _ = carry
        unrelated = 0.5 + (leader**2 * math.sqrt(2) + leader * math.pi) % 1
        point = stored(sign * unrelated * typical).reshape(weights.shape)
        gradient = stored(flat(jnp.where(trained, surface.gradient(point), 0.0)))
        wakes = (sign == 0) & (jnp.abs(gradient) > tolerance)
        new_sign = jnp.where(wakes, jnp.sign(gradient), sign)
        motion = stored(new_sign * gradient)
        together = jnp.abs(motion[:, None] - motion[None]) <= tolerance[None]
        new_leader = leaders((leader[:, None] == leader[None]) & together)
        return new_sign, new_leader, jnp.any(wakes | (new_leader > leader))

    values = jnp.nan_to_num(flat(weights))
    alike = (jnp.abs(values[:, None]) == jnp.abs(values[None])) & (
        is_outer[:, None] == is_outer[None]
    )
    # Each round but the last wakes a weight or splits a group, so there are at most 2p.
    sign, leader, _ = jax.lax.while_loop(
        lambda carry: carry[2], split, (jnp.sign(values), leaders(alike), jnp.array(True))
    )
    ties = (sign * leader).reshape(weights.shape)
    # The zeros beside an output bias are no symmetry.
    return jnp.where(surface.form.exists(weights), ties, no_ties(weights))


def is_tied(ties: Ties) -> Mask:
    """Whether there is any tie at all."""
    return (jnp.abs(ties) != no_ties(ties)).any((0, 1))


def enforce(ties: Ties, weights: Weights) -> Weights:
    """Remove the rounding errors by which `weights` break their ties."""

    def copy_leaders(weights: Weights) -> Weights:
        leader = jnp.maximum(jnp.abs(flat(ties)).astype(jnp.int32) - 1, 0)
        upright = flat(jnp.where(ties < 0, -weights, weights))
        copied = jnp.take_along_axis(upright, leader, axis=0, mode="clip").reshape(weights.shape)
        return jnp.where(ties == 0, 0.0, jnp.where(ties < 0, -copied, copied))

    return skip_unless(is_tied(ties), copy_leaders, weights)


def breach_penalty(ties: Ties) -> Matrix:
    """A matrix that is at least 1 in every direction that breaks a tie, and 0 in the rest."""
    leader, sign = jnp.abs(flat(ties)), jnp.sign(flat(ties))
    grouped = leader[:, None] == leader[None]
    members = stored(grouped.sum(1))
    laplacian = identity(len(sign), sign.ndim - 1) * members[None] - sign[:, None] * sign[None]
    return jnp.where(grouped, laplacian, 0.0)


def restrain(hessian: Matrix, ties: Ties, size: PerLane) -> Matrix:
    """Hide the unstable directions that a symmetric start can never take.

    `size` is that of `Surface.size`. No curvature exceeds 1 + size².
    """

    def stiffen(hessian: Matrix) -> Matrix:
        return hessian + (1 + size**2)[None, None] * breach_penalty(ties)

    return stored(skip_unless(is_tied(ties), stiffen, hessian))
