"""The network that is fitted, on one flat vector of weights and with the rows on the last axis."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.fitting.algebra import times
from jaxsing.network.activations import Activation, value_and_slope

Vector = Float[Array, " weights"]  # Each hidden layer and then the output layer, biases last.


class Forward(NamedTuple):
    """A pass through the hidden layers."""

    inputs: list[Float[Array, "width rows"]]  # Of each layer, with ones for its bias.
    slopes: list[Float[Array, "units rows"]]
    features: Float[Array, "width rows"]  # The paper's Hᵀ, with ones for the output bias.


class Architecture(NamedTuple):
    """All about a network but its weights."""

    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation
    output_activation: Activation | None
    inner_bias: bool
    outer_bias: bool

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Of each layer's matrix, with the output layer last."""
        widths = [width + self.inner_bias for width in (self.inputs, *self.hidden[:-1])]
        last = (self.outputs, self.hidden[-1] + self.outer_bias)
        return [*zip(self.hidden, widths, strict=True), last]

    @property
    def size(self) -> int:
        """The number of weights."""
        return sum(map(math.prod, self.shapes))

    @property
    def inner_size(self) -> int:
        """The number of weights in the hidden layers."""
        return sum(map(math.prod, self.shapes[:-1]))

    @property
    def is_shallow(self) -> bool:
        """Whether it is an `MLP`."""
        return len(self.hidden) == 1 and self.output_activation is None

    def layers(self, weights: Any) -> list[Any]:
        """Cut the last axis of a NumPy or JAX array into the layers' matrices."""
        matrices, first = [], 0
        for shape in self.shapes:
            last = first + math.prod(shape)
            matrices.append(weights[..., first:last].reshape(*weights.shape[:-1], *shape))
            first = last
        return matrices

    def forward(self, weights: Vector, x: Float[Array, "width rows"]) -> Forward:
        """The hidden layers' outputs. `x` already has its ones."""
        inputs, slopes = [x], []
        for number, layer in enumerate(self.layers(weights)[:-1], 1):
            value, slope = value_and_slope(self.activation, times(layer, inputs[-1]))
            if self.outer_bias if number == len(self.hidden) else self.inner_bias:
                value = jnp.pad(value, [(0, 1), (0, 0)], constant_values=1)
            inputs.append(value)
            slopes.append(slope)
        return Forward(inputs[:-1], slopes, inputs[-1])

    def backward(
        self, weights: Vector, forward: Forward, pull: Float[Array, "outputs rows"]
    ) -> list[Float[Array, "units rows"]]:
        """Carry a derivative in the output layer's drive back to each hidden layer's."""
        deltas = [pull]
        for layer, slope in zip(self.layers(weights)[:0:-1], forward.slopes[::-1], strict=True):
            deltas.append(times(layer[:, : len(slope)].T, deltas[-1]) * slope)
        return deltas[:0:-1]

    def output(self, drive: Float[Array, "outputs rows"]) -> tuple[Array, Array]:
        """The output for this drive, and its slope."""
        if self.output_activation is None:
            return drive, jnp.ones_like(drive)
        return value_and_slope(self.output_activation, drive)
