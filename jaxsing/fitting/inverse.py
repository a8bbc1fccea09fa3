"""Invert an output activation on the targets, which keeps the output layer linear."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.network.activations import Activation, function_of

_MARGIN = 1e-3  # Of the targets' range. It is kept from the limits of an output activation.
_LARGEST_DRIVE = 700.0


def checked_limits(activation: Any, y: Float[np.ndarray, "outputs rows"]) -> tuple[float, float]:
    """The least and the greatest output. The targets must lie between them."""
    function = function_of("output_activation", activation)
    values = np.asarray(function(jax.device_put(np.linspace(-1, 1, 2001) ** 3 * _LARGEST_DRIVE)))
    if not (values[1:] >= values[:-1]).all() or values[0] == values[-1]:
        raise ValueError("output_activation must be increasing")
    if not values[0] - 1e-12 <= y.min() <= y.max() <= values[-1] + 1e-12:
        raise ValueError(
            f"y runs from {y.min():g} to {y.max():g}, "
            f"but output_activation only from {values[0]:.3g} to {values[-1]:.3g}"
        )
    return values[0], values[-1]


def inverted(
    activation: Any, y: Float[np.ndarray, "outputs rows"], low: float, high: float
) -> Float[np.ndarray, "outputs rows"]:
    """The drive that gives each target, once it is a little inside the activation's limits."""
    margin = _MARGIN * (np.ptp(y) or 1e-3)
    return np.asarray(_bisect(activation, np.clip(y, low + margin, high - margin)))


@functools.partial(jax.jit, static_argnums=0)
def _bisect(activation: Activation, y: Array) -> Array:
    def halve(turn: Array, drive: Array) -> Array:
        below = function_of("output_activation", activation)(drive) < y
        return drive + jnp.where(below, 1, -1) * _LARGEST_DRIVE / 2.0 ** (turn + 1)

    return jax.lax.fori_loop(0, 64, halve, jnp.zeros_like(y))
