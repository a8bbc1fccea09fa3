"""The natural gradient."""

import jax.numpy as jnp

from jaxsing.dynamics.rules.base import Dampings, Linearisation, Motion, Rule
from jaxsing.landscape.base import Matrix, PerLane, Weights
from jaxsing.landscape.factor import factorise, is_positive
from jaxsing.landscape.lanes import flat, stored, total
from jaxsing.landscape.surface import ErfSurface, fisher_change
from jaxsing.singular.ties import restrain


class NaturalRule(Rule):
    """dθ/dt = −η (F + λ I)⁻¹ ∂L/∂θ, with F the Fisher matrix and λ the damping.

    With a rate for each layer, η is the larger, and a layer's damping is λ η over its own rate.
    So the loss still falls, and a rate of zero still freezes a layer.
    """

    surface: ErfSurface

    dampings = Dampings(least=1e-12, default=1e-6, most=1e12)

    def motion(self, weights: Weights) -> Motion:
        """The field."""
        loss, gradient, fisher = self.surface.metric(weights)
        return Motion(weights, loss, gradient, self._velocity(gradient, self._over_rate(fisher)))

    def linearise(self, weights: Weights, shift: PerLane) -> Linearisation:
        """Here K = H + ∂(G θ̇)/∂θ at fixed θ̇. That term is asymmetric, and zero at rest."""
        loss, gradient, hessian = self.surface.expand(weights)
        metric = self._over_rate(self.surface.metric(weights).fisher)
        velocity = self._velocity(gradient, metric)
        change = fisher_change(weights, velocity / self.rate.max((0, 1))[None, None])
        curvature = restrain(hessian + change, self.ties, self.surface.size(weights))
        damping = self._per_rate(self.damping * jnp.ones_like(shift), 0.0)

        def system(scale: PerLane) -> tuple[Matrix, Weights]:
            diagonal = self._per_rate(scale * self.damping, jnp.inf)
            return curvature + scale[None, None] * metric, diagonal

        def momentum(right: Weights) -> Weights:
            right = stored(right)
            pushed = total(metric * flat(right)[:, None], 0).reshape(right.shape)
            return stored(pushed + damping * right)

        factors = factorise(*system(shift), symmetric=False)
        return Linearisation(
            Motion(weights, loss, gradient, velocity),
            momentum,
            factors.solve,
            factors.positive,
            # This is exact at rest, where it is needed. Elsewhere the error estimate sees growth.
            lambda limit: is_positive(*system(limit), symmetric=False),
        )

    @staticmethod
    def slow_time(damping: float) -> float:
        """Where F is below the damping, this is gradient descent at the rate 1/λ."""
        return 100 + Rule.slow_time(damping) * damping

    def _over_rate(self, fisher: Matrix) -> Matrix:
        return stored(fisher * stored(1 / self.rate.max((0, 1)))[None, None])

    def _velocity(self, gradient: Weights, metric: Matrix) -> Weights:
        damping = self._per_rate(self.damping * jnp.ones(gradient.shape[2:]), jnp.inf)
        return stored(-factorise(metric, damping).solve(stored(gradient)))
