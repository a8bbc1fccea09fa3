"""A network's rows, taken apart as the kernels need them."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import PerLane, Weights, lifted
from jaxsing.landscape.kernels import moments
from jaxsing.landscape.kernels.moments import Pairs, Units
from jaxsing.landscape.kernels.pairs import Entry
from jaxsing.landscape.kernels.profile import Profile, profile_of
from jaxsing.landscape.lanes import shared, stored, total
from jaxsing.network.activations.definition import ClosedForm
from jaxsing.network.form import Form


class Layer(eqx.Module):
    """The network with each leaky ReLU rescaled to ⟨u²⟩ = 1, which keeps its function.

    Attributes:
        offset: The output bias, or zero.
        scales: What each entry of the rows was multiplied by, if anything. It has no derivative,
            and is zero for a dead unit.
    """

    form: Form = eqx.field(static=True)
    units: Units
    outer: Float[Array, "k m *lanes"]
    offset: Float[Array, "m *lanes"]
    scales: Weights | None

    @classmethod
    def of(cls, form: Form, rows: Weights, covariance: Float[Array, "n n"] | None) -> "Layer":
        """Take these rows apart."""
        scales = None
        if profile_of(form.activation).kink:
            units = _units(form, jax.lax.stop_gradient(rows), covariance)
            norm = jax.lax.stop_gradient(jnp.sqrt(units.variance + units.mean**2))
            if form.outer_bias:
                norm = jnp.concatenate([norm, jnp.ones_like(norm[:1])])
            norm, inverse = stored((norm, jnp.where(norm == 0, 0, 1 / norm)))
            scales = jnp.where(form.is_outer(rows), norm[:, None], inverse[:, None])
            rows = stored(rows * scales)
        outer = form.outer(rows)
        offset = form.offset(rows) if form.outer_bias else jnp.zeros_like(outer[0])
        return cls(form, stored(_units(form, rows, covariance)), outer, offset, scales)

    @property
    def profile(self) -> Profile:
        """Of the activation."""
        return profile_of(self.form.activation)

    def in_lanes(self, lanes: tuple[int, ...]) -> "Layer":
        """The same, with its lane axes at full length."""
        return jax.tree.map(
            lambda array: jnp.broadcast_to(array, array.shape[: array.ndim - len(lanes)] + lanes),
            self,
        )

    def beside(self, other: "Layer") -> "Layer":
        """The units of two layers with one activation, as partners for `pair_with`."""
        units, outer = jax.tree.map(
            lambda *both: jnp.concatenate(both),
            (self.units, self.outer),
            (other.units, other.outer),
        )
        form = self.form._replace(inner_bias=self.form.inner_bias or other.form.inner_bias)
        return Layer(form, stored(units), outer, self.offset + other.offset, None)

    def pair_with(self, other: "Layer", entries: set[Entry]) -> Pairs:
        """Pair each unit with each unit of `other`."""
        biased = self.form.inner_bias or other.form.inner_bias
        return moments.pair_up(
            self.profile, self.units, other.profile, other.units, entries, biased
        )

    def with_one(self, entries: set[Entry]) -> Pairs:
        """Pair each unit with the constant 1."""
        return moments.with_one(self.profile, self.units, entries)

    def magnitude(self, covariance: Float[Array, "n n"] | None) -> PerLane:
        """Σ |w|·(the size of the unit's values) + Σ|c|, which sets the rounding of the averages."""
        inner, _, mean, variance = self.units
        square = mean**2 + (0 if self.profile.kink else 1)
        size = self.profile.height**2 * (square + variance) ** self.profile.growth
        if isinstance(closed := self.profile.averages, ClosedForm):  # It need not be bounded.
            size = (1 + closed.pair(mean, mean, variance, variance, variance)) * (square + variance)
        if covariance is not None:  # The terms of JᵀΣJ can be far larger than their sum.
            terms = total(jnp.abs(inner) * _times(jnp.abs(covariance), jnp.abs(inner)), 1)
            size *= (square + terms) / jnp.where(square + variance > 0, square + variance, 1)
        size = jnp.sqrt(jax.lax.stop_gradient(size))
        return (jnp.abs(self.outer) * size[:, None]).sum((0, 1)) + jnp.abs(self.offset).sum(0)


def _units(form: Form, rows: Weights, covariance: Float[Array, "n n"] | None) -> Units:
    inner = form.inner(rows)
    mean = inner[:, -1] if form.inner_bias else jnp.zeros_like(inner[:, 0])
    inner = inner[:, :-1] if form.inner_bias else inner
    lean = inner if covariance is None else stored(_times(covariance, inner))
    return Units(inner, lean, mean, lifted(total(inner * lean, 1)))


def _times(matrix: Float[Array, "n n"], inner: Float[Array, "k n *lanes"]) -> Array:
    return total(shared(matrix, inner.ndim - 2)[None] * inner[:, None], 2)
