"""What the hidden units of networks compute on a set of inputs."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.network.activations import Activation, function_of

_BLOCK = 2**20  # Numbers that are held at one time.
_PIECE = 2**14  # Numbers in one call of the activation.
_ROUNDING = 4 * np.finfo(float).eps


class Activity(NamedTuple):
    """Moments over the inputs, for each network of a flat batch."""

    covariance: Float[np.ndarray, "batch k k"]  # Of the units. Zero for one that is constant.
    output_spread: Float[np.ndarray, "batch m"]  # The standard deviation of each output.


def activity(
    activation: Activation,
    inner: Float[np.ndarray, "batch k n"],
    bias: Float[np.ndarray, "batch k"],
    outer: Float[np.ndarray, "batch k m"],
    x: Float[np.ndarray, "rows n"],
) -> Activity:
    """Take the moments in blocks of rows, so that memory does not grow with the data."""
    batch, units, outputs = outer.shape
    rows = max(1, _BLOCK // (batch * (units + outputs)))
    origin = activate(activation, inner @ x[:1].T + bias[..., None])
    mean, products = np.zeros((batch, units + outputs)), np.zeros((batch, units, units))
    squares = np.zeros((batch, outputs))
    for first in range(0, len(x), rows):
        # Measured from its value on the first row, a unit that barely varies keeps its digits.
        hidden = activate(activation, inner @ x[first : first + rows].T + bias[..., None]) - origin
        # Output weights can be huge and cancel, so the outputs' spread is measured directly.
        output = outer.mT @ hidden
        mean += np.concatenate([hidden.sum(-1), output.sum(-1)], axis=1) / len(x)
        products += hidden @ hidden.mT / len(x)
        squares += (output**2).sum(-1) / len(x)
    covariance = products - mean[:, :units, None] * mean[:, None, :units]
    varies = ~(covariance.diagonal(0, 1, 2) <= (_ROUNDING * origin[..., 0]) ** 2)
    return Activity(
        covariance * (varies[:, None] & varies[:, :, None]),
        np.sqrt(np.maximum(squares - mean[:, units:] ** 2, 0)),
    )


def networks_per_block(units: int, outputs: int, rows: int) -> int:
    """How many networks to give to `activity` at once."""
    return max(1, _BLOCK // ((units + outputs) * max(units, rows)))


def activate(activation: Activation, drive: np.ndarray) -> np.ndarray:
    """Apply the activation in pieces of one size, so that it compiles once for all shapes."""
    function = function_of("activation", activation)
    flat = np.pad(drive.ravel(), (0, -drive.size % _PIECE))
    pieces = [np.asarray(_apply(function, piece)) for piece in flat.reshape(-1, _PIECE)]
    return np.concatenate(pieces, dtype=float)[: drive.size].reshape(drive.shape)


@functools.partial(jax.jit, static_argnums=0)
def _apply(function: Callable[[Array], Array], piece: Array) -> Array:
    return function(piece)
