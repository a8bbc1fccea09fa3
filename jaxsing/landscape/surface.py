"""The loss surface that a teacher defines, on students in rows (Jᵢ, wᵢ) and lanes."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.landscape import erf
from jaxsing.landscape.lanes import identity, stored, total

Weights = Float[Array, "k n+1 *lanes"]
PerLane = Float[Array, "*lanes"]
Mask = Bool[Array, "*lanes"]
Matrix = Float[Array, "p p *lanes"]


class Expansion(NamedTuple):
    """The loss to second order at a point."""

    loss: PerLane
    gradient: Weights
    hessian: Matrix


class Surface(eqx.Module):
    """The paper's loss (eq. 24), gradient (eqs. 15–16) and Hessian for one teacher.

    Student and teacher together are one network, whose output is the error: the teacher's
    units join the student's with their output weights negated.
    """

    teacher: Float[Array, "m n+1 *lanes"]
    units: erf.Units
    mean_square: PerLane
    teacher_size: PerLane  # Σ|v|

    def __init__(self, teacher: Float[Array, "m n+1 *lanes"]) -> None:
        self.teacher = teacher
        self.units = erf.normalise(teacher[:, :-1])
        outer = teacher[:, -1]
        overlaps = erf.value(erf.pair_up(self.units, self.units))
        self.mean_square = (outer[:, None] * overlaps * outer[None]).sum((0, 1))
        self.teacher_size = jnp.abs(outer).sum(0)

    def size(self, weights: Weights) -> PerLane:
        """Σ|w| + Σ|v|, which bounds the error of the network."""
        return jnp.abs(weights[:, -1]).sum(0) + self.teacher_size

    def rounding(self, weights: Weights) -> PerLane:
        """A bound on the rounding error of the loss. Smaller differences mean nothing."""
        return 10 * np.finfo(np.float64).eps * self.size(weights) ** 2

    def loss(self, weights: Weights) -> PerLane:
        """Half the mean squared error."""
        pairs, signed = self._pairs(weights)
        return self._loss(erf.value(pairs), signed)

    def gradient(self, weights: Weights) -> Weights:
        """The gradient of the loss."""
        pairs, signed = self._pairs(weights)
        return _gradient(stored(erf.value(pairs)), erf.slope(pairs, signed), signed)

    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian, which share most of their work."""
        pairs, signed = stored(self._pairs(weights))
        overlaps, pull = stored((erf.value(pairs), erf.slope(pairs, signed)))
        return Expansion(
            self._loss(overlaps, signed),
            stored(_gradient(overlaps, pull, signed)),
            _hessian(pairs, overlaps, pull, signed),
        )

    def _pairs(self, weights: Weights) -> tuple[erf.Pairs, Float[Array, "k+m *lanes"]]:
        def join(student: Array, teacher: Array) -> Array:
            shape = teacher.shape[:1] + student.shape[1:]
            return jnp.concatenate([student, jnp.broadcast_to(teacher, shape)])

        k = weights.shape[0]
        everyone = stored(jax.tree.map(join, erf.normalise(weights[:, :-1]), self.units))
        students = erf.Units(everyone.shrink[:k], everyone.direction[:k])
        return erf.pair_up(students, everyone), stored(join(weights[:, -1], -self.teacher[:, -1]))

    def _loss(
        self, overlaps: Float[Array, "k k+m *lanes"], signed: Float[Array, "k+m *lanes"]
    ) -> PerLane:
        k = overlaps.shape[0]
        terms = signed[:k, None] * overlaps * signed[None]
        loss = terms[:, :k].sum((0, 1)) / 2 + terms[:, k:].sum((0, 1)) + self.mean_square / 2
        # Rounding can take the sum below zero. Lift it, and leave its derivatives alone.
        return loss - jax.lax.stop_gradient(jnp.minimum(loss, 0))


def _gradient(
    overlaps: Float[Array, "k k+m *lanes"],
    pull: Float[Array, "k n *lanes"],
    signed: Float[Array, "k+m *lanes"],
) -> Weights:
    outer = signed[: pull.shape[0], None]
    return jnp.concatenate([outer * pull, total(overlaps * signed[None], 1)[:, None]], axis=1)


def fisher(weights: Weights) -> Matrix:
    """⟨∇f ∇fᵀ⟩, which is the Hessian without the terms that carry the error."""
    units = erf.normalise(weights[:, :-1])
    pairs = stored(erf.pair_up(units, units))
    return _assemble(*_fisher_blocks(pairs, weights[:, -1]), erf.value(pairs))


def _fisher_blocks(
    pairs: erf.Pairs, outer: Float[Array, "k *lanes"]
) -> tuple[Float[Array, "k n k n *lanes"], Float[Array, "k n k *lanes"]]:
    inner_outer = outer[:, None, None] * erf.slopes(pairs)[:, : len(outer)].swapaxes(1, 2)
    return erf.cross_curvature(pairs, outer), inner_outer


def _hessian(
    pairs: erf.Pairs,
    overlaps: Float[Array, "k k+m *lanes"],
    pull: Float[Array, "k n *lanes"],
    signed: Float[Array, "k+m *lanes"],
) -> Matrix:
    k, outer = len(pull), signed[: len(pull)]
    same_unit = identity(k, outer.ndim - 1)[:, None]
    own = stored(outer[:, None, None] * erf.own_curvature(pairs, signed))
    inner_inner, inner_outer = _fisher_blocks(pairs, outer)
    inner_inner += same_unit[:, :, :, None] * own[:, :, None]
    return _assemble(inner_inner, inner_outer + same_unit * pull[:, :, None], overlaps[:, :k])


def _assemble(
    inner_inner: Float[Array, "k n k n *lanes"],
    inner_outer: Float[Array, "k n k *lanes"],
    outer_outer: Float[Array, "k k *lanes"],
) -> Matrix:
    k, n, _, *lanes = inner_outer.shape
    inner_outer = stored(inner_outer)
    inner_rows = jnp.concatenate([inner_inner, inner_outer[:, :, :, None]], axis=3)
    outer_rows = jnp.concatenate([jnp.moveaxis(inner_outer, 2, 0), outer_outer[:, :, None]], 2)
    matrix = jnp.concatenate([inner_rows, outer_rows[:, None]], axis=1)
    return matrix.reshape(k * (n + 1), k * (n + 1), *lanes)
