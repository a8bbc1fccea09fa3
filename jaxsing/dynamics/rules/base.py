"""What a learning rule must provide."""

import abc
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import Mask, PerLane, Surface, Weights
from jaxsing.landscape.lanes import stored
from jaxsing.network.form import PLAIN, Form
from jaxsing.singular.ties import Ties


class Motion(NamedTuple):
    """A rule's field at one point."""

    weights: Weights  # The point, as `Rule.complete` gives it.
    loss: PerLane
    gradient: Weights
    velocity: Weights

    @property
    def descent(self) -> PerLane:
        """−dL/dt."""
        return -(self.gradient * self.velocity).sum((0, 1))


class Linearisation(NamedTuple):
    """A rule G θ̇ = −∂L/∂θ around one point, where its field has the Jacobian J = −G⁻¹K."""

    motion: Motion
    momentum: Callable[[Weights], Weights]  # Applies G.
    respond: Callable[[Weights], Weights]  # Applies (shift·G + K)⁻¹.
    solvable: Mask  # That matrix has only positive pivots.
    grows_slower_than: Callable[[PerLane], Mask]  # Of every perturbation.

    def solve(self, right: Weights) -> Weights:
        """Apply (shift·I − J)⁻¹."""
        return self.respond(self.momentum(right))


class Dampings(NamedTuple):
    """The values that a rule can add to the diagonal of the matrix that it inverts."""

    least: float
    default: float
    most: float


class Rule(eqx.Module):
    """A flow down the loss, for one student or for one in each lane."""

    surface: Surface
    rate: Weights
    ties: Ties
    damping: Float[Array, ""]

    dampings: ClassVar[Dampings | None] = None

    @abc.abstractmethod
    def motion(self, weights: Weights) -> Motion:
        """The field. The compiler drops the parts that the caller does not use."""

    @abc.abstractmethod
    def linearise(self, weights: Weights, shift: PerLane) -> Linearisation:
        """The field and its exact Jacobian."""

    def complete(self, weights: Weights) -> Weights:
        """Fill in the weights that the rule solves for, where other rules integrate them."""
        return weights

    @staticmethod
    def independent(weights: Weights) -> Weights:
        """The weights, with zeros for those that `complete` fills in."""
        return weights

    @staticmethod
    def slow_time(damping: float) -> float:
        """The time, at a rate of 1, by which most runs have come to rest."""
        return 1e4

    def _per_rate(self, value: PerLane, frozen: float) -> Weights:
        """`value` over each weight's rate, and `frozen` where that rate is zero."""
        trained = self.rate > 0
        inertia = stored(1 / jnp.where(trained, self.rate, 1.0))
        return stored(jnp.where(trained, value[None, None] * inertia, frozen))


def rate_of_each_weight(
    rates: Float[Array, "2 *lanes"], like: Weights, form: Form = PLAIN
) -> Weights:
    """Spread the rates (inner, outer) over the weights and biases of their layers."""
    rate = jnp.where(form.is_outer(like), rates[None, 1:], rates[None, :1])
    return jnp.where(form.exists(like), rate, jnp.zeros(like.shape))
