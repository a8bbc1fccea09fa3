"""The loss surface that a data set defines."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.base import ROUNDING, Expansion, PerLane, Surface, Weights
from jaxsing.landscape.lanes import flat, identity, shared, stored, total
from jaxsing.network.activations import value_and_slope
from jaxsing.network.form import Form
from jaxsing.network.traits import traits_of

_SAMPLES_AS_LANES = 64


class Data(NamedTuple):
    """Inputs and their targets."""

    x: Float[Array, "samples n"]
    y: Float[Array, "samples *outputs"]


class DataSurface(Surface):
    """The mean over the samples. Its memory does not grow with their number."""

    form: Form = eqx.field(static=True)
    x: Float[Array, "samples d"]  # With a column of ones for the inner biases.
    y: Float[Array, "samples m"]
    mean_square: PerLane
    teacher_size: PerLane
    spread: Float[Array, "d ..."]  # The root mean square of each column of x.

    def __init__(self, form: Form, data: Data, lane_axes: int) -> None:
        self.form, self.y = form, data.y.reshape(len(data.y), -1)
        self.x = jnp.pad(data.x, [(0, 0), (0, int(form.inner_bias))], constant_values=1)
        squares = (self.y**2).mean(0)
        self.mean_square = shared(squares.sum(), lane_axes)
        self.teacher_size = shared(jax.lax.stop_gradient(jnp.sqrt(squares).sum()), lane_axes)
        self.spread = shared(jax.lax.stop_gradient(jnp.sqrt((self.x**2).mean(0))), lane_axes)

    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        """The loss and its gradient."""
        return self._mean(lambda *sample: self._at_sample(*sample)[:2], weights)

    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian."""
        return self._mean(self._at_sample, weights)

    def rounding(self, weights: Weights) -> PerLane:
        """As for a teacher. An activation that grows magnifies each output weight."""
        size = self.size(weights)
        if not traits_of(self.form.activation).bounded:
            drive = total(jnp.abs(self.form.inner(weights)) * self.spread[None], 1)
            size += (jnp.abs(self.form.outer(weights)) * drive[:, None]).sum((0, 1))
        return ROUNDING * size**2

    def _mean(self, at_sample: Callable[..., Any], weights: Weights) -> Any:
        """Many students take one sample at a time. One student takes a sample in each lane."""
        count, lane_axes = len(self.x), weights.ndim - 2
        alone = np.prod(weights.shape[2:]) == 1
        width = min(count, _SAMPLES_AS_LANES) if alone else 1
        rows = weights.reshape(*weights.shape[:2], -1)

        def at_turn(turn: Any) -> Any:
            # The last turn steps back to stay within the table, and skips what it has seen.
            first = jnp.minimum(turn * width, count - width)
            x, y = (jax.lax.dynamic_slice_in_dim(a, first, width).T for a in (self.x, self.y))
            share = jnp.where(first + jnp.arange(width) >= turn * width, 1 / count, 0.0)
            return at_sample(rows, *stored((x, y, share)))

        def add(turn: Any, sums: Any) -> Any:
            return jax.tree.map(jnp.add, sums, at_turn(turn))

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(at_turn, 0))
        sums = jax.lax.fori_loop(0, -(-count // width), add, zeros)
        if alone:
            return jax.tree.map(lambda value: shared(value.sum(-1), lane_axes), sums)
        return jax.tree.map(lambda value: value.reshape(value.shape[:-1] + weights.shape[2:]), sums)

    def _at_sample(
        self,
        weights: Float[Array, "rows width #lanes"],
        x: Float[Array, "d #lanes"],
        y: Float[Array, "m #lanes"],
        share: Float[Array, " #lanes"],
    ) -> Expansion:
        form, m = self.form, self.form.outputs
        drive = stored(total(form.inner(weights) * x[None], 1))
        (value, slope), (_, bend) = jax.jvp(
            lambda a: value_and_slope(form.activation, a), (drive,), (jnp.ones_like(drive),)
        )
        # An output bias is the weight of a unit whose value is always 1.
        padding = [(0, int(form.outer_bias)), (0, 0)]
        value = stored(jnp.pad(value, padding, constant_values=1))
        slope, bend = (stored(jnp.pad(array, padding)) for array in (slope, bend))
        outer = weights[:, -m:]
        error = stored(total(outer * value[:, None], 0) - y)
        weighted = stored(share[None] * error)
        back = stored(total(outer * weighted[None], 1))
        gradient = jnp.concatenate(
            [(back * slope)[:, None] * x[None], value[:, None] * weighted[None]], axis=1
        )

        by_inner = (outer.swapaxes(0, 1) * slope[None])[:, :, None] * x[None, None]
        by_outer = identity(m, 1)[:, None] * value[None, :, None]
        jacobian = stored(
            jnp.concatenate([by_inner, by_outer], axis=2).reshape(m, -1, len(error[0]))
        )
        products = total((share[None, None] * jacobian)[:, :, None] * jacobian[:, None], 0)
        along = jnp.pad(x, [(0, m), (0, 0)])
        mixed = along[:, None] * jnp.pad(weighted, [(len(x), 0), (0, 0)])[None]
        own = (back * bend)[:, None, None] * (along[:, None] * along[None])[None]
        own += slope[:, None, None] * (mixed + mixed.swapaxes(0, 1))[None]
        blocks = identity(len(weights), 1)[:, None, :, None] * stored(own)[:, :, None]
        size = len(flat(weights))
        hessian = products + blocks.reshape(size, size, -1)
        return Expansion(total(weighted * error, 0) / 2, gradient, hessian)
