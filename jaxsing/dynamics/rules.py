"""Learning rules: each gives the Rosenbrock step a field, and a solver for its Jacobian."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.factor import factorise, is_positive
from jaxsing.landscape.lanes import shared, stored
from jaxsing.landscape.surface import Mask, PerLane, Surface, Weights
from jaxsing.singular.ties import Ties, restrain


class Linearisation(NamedTuple):
    """A rule at one point, with J the Jacobian of its field."""

    loss: PerLane
    descent: PerLane  # −dL/dt
    velocity: Weights
    solve: Callable[[Weights], Weights]  # Applies (shift·I − J)⁻¹.
    tame: Mask  # No perturbation grows faster than the limit that was asked about.


class GradientRule(eqx.Module):
    """dθ/dt = −η ∂L/∂θ, the paper's eq. (14), with a rate η for each layer."""

    surface: Surface
    rate: Weights
    ties: Ties

    def velocity(self, weights: Weights) -> Weights:
        """The field."""
        return -self.rate * self.surface.gradient(weights)

    def linearise(self, weights: Weights, shift: PerLane, growth_limit: PerLane) -> Linearisation:
        """With J = −η H, (shift·I − J) is η (shift/η + H), and that bracket is symmetric."""
        loss, gradient, hessian = self.surface.expand(weights)
        trained = self.rate > 0
        inertia = stored(1 / jnp.where(trained, self.rate, 1.0))
        hessian = restrain(hessian, self.ties, 1 + self.surface.size(weights) ** 2)

        def diagonal(per_time: PerLane) -> Weights:
            return stored(jnp.where(trained, per_time[None, None] * inertia, jnp.inf))

        factors = factorise(hessian, diagonal(shift))
        return Linearisation(
            loss,
            (self.rate * gradient**2).sum((0, 1)),
            -self.rate * gradient,
            lambda right: factors.solve(inertia * right),
            is_positive(hessian, diagonal(growth_limit)),
        )


def rate_of_each_weight(rates: Float[Array, "2 *lanes"], like: Weights) -> Weights:
    """Spread the rates (inner, outer) over the weights of their layers."""
    width = like.shape[1]
    is_outer = shared(jnp.arange(width) == width - 1, like.ndim - 2)
    return jnp.broadcast_to(jnp.where(is_outer, rates[1:], rates[:1])[None], like.shape)
