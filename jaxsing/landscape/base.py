"""What every loss surface provides, on students in rows and lanes. See `Form` for the rows."""

import abc
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsing.network.form import Form

Weights = Float[Array, "k n+1 *lanes"]
PerLane = Float[Array, "*lanes"]
Mask = Bool[Array, "*lanes"]
Matrix = Float[Array, "p p *lanes"]

ROUNDING = 10 * np.finfo(np.float64).eps  # Of the square of the terms that make up a loss.


def lifted(value: Array) -> Array:
    """Lift to zero what rounding took below it, and leave its derivatives alone."""
    return value - jax.lax.stop_gradient(jnp.minimum(value, 0))


class Expansion(NamedTuple):
    """The loss to second order at a point."""

    loss: PerLane
    gradient: Weights
    hessian: Matrix


class Surface(eqx.Module):
    """Half the mean squared error, summed over the outputs, as a function of a student's rows.

    Attributes:
        form: The student's.
        mean_square: Of the target, summed over the outputs.
        teacher_size: Σ|v|, or its like for a data set.
    """

    form: eqx.AbstractVar[Form]
    mean_square: eqx.AbstractVar[PerLane]
    teacher_size: eqx.AbstractVar[PerLane]

    @abc.abstractmethod
    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        """The loss and its gradient."""

    @abc.abstractmethod
    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian, which share most of their work."""

    @abc.abstractmethod
    def rounding(self, weights: Weights) -> PerLane:
        """A bound on the numerical noise in the loss. Smaller differences mean nothing."""

    def size(self, weights: Weights) -> PerLane:
        """Σ|w| + Σ|v|, with any output bias."""
        return jnp.abs(weights[:, -self.form.outputs :]).sum((0, 1)) + self.teacher_size

    def loss(self, weights: Weights) -> PerLane:
        """Half the mean squared error."""
        return self.slope(weights)[0]

    def gradient(self, weights: Weights) -> Weights:
        """The gradient of the loss."""
        return self.slope(weights)[1]
