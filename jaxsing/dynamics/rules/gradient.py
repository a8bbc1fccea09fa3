"""Gradient descent."""

import jax.numpy as jnp

from jaxsing.dynamics.rules.base import Linearisation, Motion, Rule
from jaxsing.landscape.base import PerLane, Weights
from jaxsing.landscape.factor import factorise, is_positive
from jaxsing.singular.ties import restrain


class GradientRule(Rule):
    """dθ/dt = −η ∂L/∂θ, the paper's eq. (14), with a rate η for each layer."""

    def motion(self, weights: Weights) -> Motion:
        """The field."""
        loss, gradient = self.surface.slope(weights)
        return Motion(weights, loss, gradient, self._velocity(gradient))

    def linearise(self, weights: Weights, shift: PerLane) -> Linearisation:
        """Here G = 1/η and K is the Hessian, so the system is symmetric."""
        loss, gradient, hessian = self.surface.expand(weights)
        hessian = restrain(hessian, self.ties, self.surface.size(weights))
        inertia = self._per_rate(jnp.ones_like(shift), 0.0)
        factors = factorise(hessian, self._diagonal(shift))
        return Linearisation(
            Motion(weights, loss, gradient, self._velocity(gradient)),
            lambda right: inertia * right,
            factors.solve,
            factors.positive,
            lambda limit: is_positive(hessian, self._diagonal(limit)),
        )

    def _velocity(self, gradient: Weights) -> Weights:
        return -self.rate * gradient

    def _diagonal(self, shift: PerLane) -> Weights:
        return self._per_rate(shift, jnp.inf)
