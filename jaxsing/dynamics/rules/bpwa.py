"""BPWA as a flow: gradient descent on the inner weights, with the best output weights."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.rules.base import Dampings, Linearisation, Motion
from jaxsing.dynamics.rules.gradient import GradientRule
from jaxsing.landscape.base import PerLane, Weights
from jaxsing.landscape.factor import factorise
from jaxsing.landscape.lanes import stored
from jaxsing.landscape.surface import ErfSurface
from jaxsing.network.form import PLAIN
from jaxsing.singular.ties import breach_penalty, enforce


class BPWARule(GradientRule):
    """dJ/dt = −η ∂L/∂J at w = (I1(J, J) + λ I)⁻¹ I1(J, t) v.

    This is gradient descent with an infinite rate for the output weights. So its Jacobian is
    the Hessian's Schur complement, and the same system applies, with no inertia in their rows.
    """

    surface: ErfSurface

    # λ stands in for a pseudo-inverse's cut-off, at which the field would jump. Near a solution the
    # default costs at most λ‖w‖²/8 in loss, which is below rounding.
    dampings = Dampings(least=1e-15, default=5e-14, most=1e-10)

    def motion(self, weights: Weights) -> Motion:
        """The field. It ignores the output weights that it is given."""
        weights, loss, gradient = self.surface.slope_at_fit(weights[:, :-1], self._least_squares)
        return Motion(weights, loss, gradient, self._velocity(gradient))

    def linearise(self, weights: Weights, shift: PerLane) -> Linearisation:
        """The field and its exact Jacobian."""
        here = super().linearise(self.complete(weights), shift)
        return here._replace(respond=lambda force: self.independent(here.respond(force)))

    def complete(self, weights: Weights) -> Weights:
        """Put the output weights at their optimum."""
        return stored(enforce(self.ties, self.motion(weights).weights))

    @staticmethod
    def independent(weights: Weights) -> Weights:
        """The inner weights, beside zeros."""
        return jnp.where(PLAIN.is_outer(weights), 0.0, weights)

    def _velocity(self, gradient: Weights) -> Weights:
        return self.independent(-self.rate * gradient)

    def _diagonal(self, shift: PerLane) -> Weights:
        return stored(jnp.where(PLAIN.is_outer(self.rate), self.damping, super()._diagonal(shift)))

    def _least_squares(
        self, overlaps: Float[Array, "k k *lanes"], target: Float[Array, "k *lanes"]
    ) -> Float[Array, "k *lanes"]:
        """Units that coincide are tied, so the penalty picks the solution of least norm."""
        matrix = overlaps + breach_penalty(self.ties[:, -1:])
        ridge = jnp.full_like(target[:, None], self.damping)
        return stored(factorise(matrix, ridge).solve(target[:, None])[:, 0])
