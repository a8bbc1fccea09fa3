"""The loss surface of plain erf networks on standard Gaussian inputs."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape import erf
from jaxsing.landscape.base import ROUNDING, Expansion, Matrix, PerLane, Surface, Weights, lifted
from jaxsing.landscape.lanes import identity, stored, total
from jaxsing.network.form import PLAIN, Form


class Metric(NamedTuple):
    """The loss to first order at a point, and the Fisher matrix there."""

    loss: PerLane
    gradient: Weights
    fisher: Matrix


class ErfSurface(Surface):
    """The paper's loss (eq. 24), gradient (eqs. 15–16) and Hessian for one teacher.

    Student and teacher together are one network, whose output is the error: the teacher's
    units join the student's with their output weights negated.
    """

    teacher: Float[Array, "m n+1 *lanes"]
    units: erf.Units
    mean_square: PerLane
    teacher_size: PerLane  # Σ|v|

    form: ClassVar[Form] = PLAIN  # type: ignore[misc]

    def __init__(self, teacher: Float[Array, "m n+1 *lanes"]) -> None:
        self.teacher = teacher
        self.units = erf.normalise(teacher[:, :-1])
        outer = teacher[:, -1]
        overlaps = erf.value(erf.pair_up(self.units, self.units))
        self.mean_square = (outer[:, None] * overlaps * outer[None]).sum((0, 1))
        self.teacher_size = jnp.abs(outer).sum(0)

    def rounding(self, weights: Weights) -> PerLane:
        """A bound on the rounding error of the loss. Smaller differences mean nothing."""
        return ROUNDING * self.size(weights) ** 2

    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        """The loss and its gradient."""
        return self.slope_at_fit(weights[:, :-1], lambda *_: weights[:, -1])[1:]

    def slope_at_fit(
        self, inner: Float[Array, "k n *lanes"], fit: Callable[[Array, Array], Array]
    ) -> tuple[Weights, PerLane, Weights]:
        """The weights, the loss and its gradient at w = fit(I1(J, J), I1(J, t) v)."""
        k, pairs = len(inner), self._pairs(inner)
        overlaps = stored(erf.value(pairs))
        outer = fit(overlaps[:, :k], total(overlaps[:, k:] * self.teacher[None, :, -1], 1))
        signed = self._signed(outer)
        return (
            jnp.concatenate([inner, outer[:, None]], axis=1),
            self._loss(overlaps, signed),
            _gradient(overlaps, erf.slope(pairs, signed), signed),
        )

    def metric(self, weights: Weights) -> Metric:
        """The loss, the gradient and the Fisher matrix, which share most of their work."""
        k, outer = len(weights), weights[:, -1]
        pairs, signed = stored(self._pairs(weights[:, :-1])), self._signed(outer)
        overlaps, own = stored(erf.value(pairs)), pairs.with_first(k)
        return Metric(
            self._loss(overlaps, signed),
            _gradient(overlaps, erf.slope(pairs, signed), signed),
            _products(own, own, outer, outer, overlaps[:, :k]),
        )

    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian, which share most of their work."""
        k, outer = len(weights), weights[:, -1]
        pairs, signed = stored(self._pairs(weights[:, :-1])), self._signed(outer)
        overlaps, pull = stored((erf.value(pairs), erf.slope(pairs, signed)))
        own, bends = pairs.with_first(k), (erf.own_curvature(pairs, signed), pull)
        return Expansion(
            self._loss(overlaps, signed),
            stored(_gradient(overlaps, pull, signed)),
            _products(own, own, outer, outer, overlaps[:, :k], bends),
        )

    def _pairs(self, inner: Float[Array, "k n *lanes"]) -> erf.Pairs:
        k = len(inner)
        everyone = stored(jax.tree.map(_join, erf.normalise(inner), self.units))
        return erf.pair_up(erf.Units(everyone.shrink[:k], everyone.direction[:k]), everyone)

    def _signed(self, outer: Float[Array, "k *lanes"]) -> Float[Array, "k+m *lanes"]:
        return stored(_join(outer, -self.teacher[:, -1]))

    def _loss(
        self, overlaps: Float[Array, "k k+m *lanes"], signed: Float[Array, "k+m *lanes"]
    ) -> PerLane:
        k = overlaps.shape[0]
        terms = signed[:k, None] * overlaps * signed[None]
        loss = terms[:, :k].sum((0, 1)) / 2 + terms[:, k:].sum((0, 1)) + self.mean_square / 2
        return lifted(loss)


def _gradient(
    overlaps: Float[Array, "k k+m *lanes"],
    pull: Float[Array, "k n *lanes"],
    signed: Float[Array, "k+m *lanes"],
) -> Weights:
    outer = signed[: pull.shape[0], None]
    return jnp.concatenate([outer * pull, total(overlaps * signed[None], 1)[:, None]], axis=1)


def _join(student: Array, teacher: Array) -> Array:
    shape = teacher.shape[:1] + student.shape[1:]
    return jnp.concatenate([student, jnp.broadcast_to(teacher, shape)])


def fisher(weights: Weights) -> Matrix:
    """⟨∇f ∇fᵀ⟩, which is the Hessian without the terms that carry the error."""
    units, outer = erf.normalise(weights[:, :-1]), weights[:, -1]
    pairs = erf.pair_up(units, units)
    return _products(pairs, pairs, outer, outer, erf.value(pairs))


def fisher_change(weights: Weights, direction: Weights) -> Matrix:
    """∂(F d)/∂θ for a fixed direction d.

    That is how ⟨∇f ∇gᵀ⟩ + ⟨g ∇²f⟩ changes as a second network g leaves f along d.
    """
    units, outer = erf.normalise(weights[:, :-1]), weights[:, -1]

    def with_second(second: Weights) -> Matrix:
        others, other_outer = erf.normalise(second[:, :-1]), second[:, -1]
        pairs, back = stored((erf.pair_up(units, others), erf.pair_up(others, units)))
        bends = erf.own_curvature(pairs, other_outer), stored(erf.slope(pairs, other_outer))
        return _products(pairs, back, outer, other_outer, stored(erf.value(pairs)), bends)

    return jax.jvp(with_second, (weights,), (stored(direction),))[1]


def _products(
    pairs: erf.Pairs,
    back: erf.Pairs,
    outer: Float[Array, "k *lanes"],
    back_outer: Float[Array, "k *lanes"],
    overlaps: Float[Array, "k k *lanes"],
    bends: tuple[Float[Array, "k n n *lanes"], Float[Array, "k n *lanes"]] | None = None,
) -> Matrix:
    """⟨∇f ∇gᵀ⟩ for two networks, plus ⟨e ∇²f⟩ if `bends` gives each unit's ⟨e ∇²φ⟩ and ⟨e ∇φ⟩."""
    k, _, n, *lanes = pairs.across.shape
    inner_inner = erf.cross_curvature(pairs, back, outer, back_outer)
    same_unit = identity(k, len(lanes))[:, None]
    if bends is not None:
        own = stored(outer[:, None, None] * bends[0])
        inner_inner += same_unit[:, :, :, None] * own[:, :, None]

    def mixed(pairs: erf.Pairs, outer: Array) -> Float[Array, "k n k *lanes"]:
        block = outer[:, None, None] * erf.slopes(pairs).swapaxes(1, 2)
        return stored(block if bends is None else block + same_unit * bends[1][:, :, None])

    inner_outer = mixed(pairs, outer)
    outer_inner = inner_outer if back is pairs else mixed(back, back_outer)
    inner_rows = jnp.concatenate([inner_inner, inner_outer[:, :, :, None]], axis=3)
    outer_rows = jnp.concatenate([jnp.moveaxis(outer_inner, 2, 0), overlaps[:, :, None]], 2)
    matrix = jnp.concatenate([inner_rows, outer_rows[:, None]], axis=1)
    return matrix.reshape(k * (n + 1), k * (n + 1), *lanes)
