"""The loss surface of any student and teacher on Gaussian inputs."""

import equinox as eqx
from jaxtyping import Array, Float

from jaxsing.landscape.base import Expansion, Matrix, PerLane, Surface, Weights
from jaxsing.network.form import Form


class GaussianSurface(Surface):
    """To be written."""

    form: Form = eqx.field(static=True)
    mean_square: PerLane
    teacher_size: PerLane

    def __init__(
        self,
        form: Form,
        teacher_form: Form,
        teacher: Float[Array, "rows width *#lanes"],
        covariance: Float[Array, "n n"] | None,
    ) -> None:
        raise NotImplementedError

    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        """The loss and its gradient."""
        raise NotImplementedError

    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian."""
        raise NotImplementedError

    def rounding(self, weights: Weights) -> PerLane:
        """A bound on the numerical noise in the loss."""
        raise NotImplementedError


def fisher(form: Form, weights: Weights, covariance: Float[Array, "n n"] | None) -> Matrix:
    """⟨∇f ∇fᵀ⟩, summed over the outputs."""
    raise NotImplementedError


def check_averages(form: Form, teacher_form: Form) -> None:
    """Refuse by name what cannot be averaged to the stated error."""
