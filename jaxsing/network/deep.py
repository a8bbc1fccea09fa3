"""The network with several hidden layers, or with an activation on its output."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.network.activations import Activation, function_of
from jaxsing.network.checks import real_array
from jaxsing.network.mlp import MLP


class DeepMLP(eqx.Module):
    """f(x) = g(top(h)), where h is x after each of the first layers, h ← φ(W h + b).

    Args:
        layers: A pair (W, b) for each hidden layer but the last. W has shape `(units, inputs)`,
            and b has shape `(units,)` or is `None`.
        top: The last hidden layer and the output layer. Its activation is φ.
        output_activation: g, or `None` for a linear output.

    >>> import jaxsing as js
    >>> top = js.MLP([[1.0]], [2.0], activation="tanh")
    >>> print(f"{js.DeepMLP([([[1.0, -1.0]], None)], top)([0.5, 0.0]):.4f}")
    0.8636
    """

    layers: tuple[tuple[Float[Array, "units inputs"], Float[Array, " units"] | None], ...]
    top: MLP
    output_activation: Activation | None = eqx.field(static=True)

    def __init__(
        self,
        layers: Sequence[tuple[Any, Any]],
        top: MLP,
        *,
        output_activation: Activation | None = None,
    ) -> None:
        if not isinstance(top, MLP) or top.batch_shape:
            raise TypeError("top must be one jaxsing.MLP")
        if output_activation is not None:
            function_of("output_activation", output_activation)
        self.layers = tuple(
            (real_array("layers", weights), None if bias is None else real_array("layers", bias))
            for weights, bias in layers
        )
        self.top, self.output_activation = top, output_activation

    def __check_init__(self) -> None:
        units = self.top.inputs
        for number, (weights, bias) in reversed(list(enumerate(self.layers, 1))):
            if weights.ndim != 2 or len(weights) != units or not weights.size:
                raise ValueError(
                    f"layer {number} must have shape ({units}, inputs), got {weights.shape}"
                )
            if bias is not None and bias.shape != (units,):
                raise ValueError(
                    f"layer {number} needs a bias of shape ({units},), got {bias.shape}"
                )
            units = weights.shape[1]

    @property
    def activation(self) -> Activation:
        """φ."""
        return self.top.activation

    @property
    def inputs(self) -> int:
        """The input dimension, n."""
        return self.layers[0][0].shape[1] if self.layers else self.top.inputs

    def __call__(self, x: Any) -> Float[Array, "..."]:
        """Evaluate at `x` of shape `(..., n)`."""
        x = real_array("x", x)
        if x.shape[-1:] != (self.inputs,):
            raise ValueError(f"x must have shape (..., {self.inputs}), got {x.shape}")
        for weights, bias in self.layers:
            drive = x @ weights.T
            if bias is not None:
                drive += jnp.broadcast_to(bias, drive.shape)
            x = function_of("activation", self.activation)(drive)
        if self.output_activation is None:
            return self.top(x)
        return function_of("output_activation", self.output_activation)(self.top(x))
