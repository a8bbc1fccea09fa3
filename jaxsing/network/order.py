"""The order of a network's weights: the paper's J1, w1, J2, w2, ..."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.network.checks import real_array
from jaxsing.network.mlp import MLP


def flatten(network: MLP) -> Float[Array, "*batch p"]:
    """All weights in one vector: for each unit Jᵢ, its bias and wᵢ, then the output bias."""
    batch, outputs = network.batch_shape, math.prod(network.output_shape)
    columns = [network.inner, network.outer.reshape(*batch, network.units, outputs)]
    if network.inner_bias is not None:
        columns.insert(1, network.inner_bias[..., None])
    rows = jnp.concatenate(columns, axis=-1)
    parts = [rows.reshape(*batch, math.prod(rows.shape[-2:]))]
    if network.outer_bias is not None:
        parts.append(network.outer_bias.reshape(*batch, outputs))
    return real_array("network", jnp.concatenate(parts, axis=-1))


def unflatten(vector: Any, like: MLP) -> MLP:
    """The inverse of `flatten`. Leading axes of `vector` become the batch."""
    vector = real_array("vector", vector)
    n, outputs = like.inputs, math.prod(like.output_shape)
    width = n + (like.inner_bias is not None) + outputs
    in_units = like.units * width
    size = in_units + outputs * (like.outer_bias is not None)
    if vector.shape[-1:] != (size,):
        raise ValueError(f"vector must have shape (..., {size}) to fit like, got {vector.shape}")
    batch = vector.shape[:-1]
    rows = vector[..., :in_units].reshape(*batch, like.units, width)
    return MLP(
        rows[..., :n],
        rows[..., -outputs:].reshape(*batch, like.units, *like.output_shape),
        activation=like.activation,
        inner_bias=None if like.inner_bias is None else rows[..., n],
        outer_bias=(
            None
            if like.outer_bias is None
            else vector[..., in_units:].reshape(batch + like.output_shape)
        ),
    )


def weight_names(network: MLP) -> list[str]:
    """Names in the order of `flatten`, for a network with one output and no biases.

    `J2_1` is the weight from input 1 to unit 2, and `w2` is that unit's output weight.
    """
    return [
        name
        for unit in range(1, network.units + 1)
        for name in [*(f"J{unit}_{i}" for i in range(1, network.inputs + 1)), f"w{unit}"]
    ]


def to_rows(network: MLP) -> Float[Array, "*batch k n+1"]:
    """One row (Jᵢ, wᵢ) for each unit: the form that the numerics work on."""
    return jnp.concatenate([network.inner, network.outer[..., None]], axis=-1, dtype=jnp.float64)


def host_rows(network: MLP) -> Float[np.ndarray, "*batch k n+1"]:
    """As `to_rows`, in NumPy, so that a new batch shape compiles nothing."""
    return np.concatenate([network.inner, np.asarray(network.outer)[..., None]], -1, dtype=float)


def from_rows(rows: Any) -> MLP:
    """The inverse of `to_rows`. NumPy rows are viewed, and not copied."""
    return from_layers(rows[..., :-1], rows[..., -1])


def from_layers(inner: Any, outer: Any) -> MLP:
    """An erf network on these very arrays, with no check and no copy."""
    return jax.tree.unflatten(_erf_structure(), [inner, outer])


@functools.cache
def _erf_structure() -> Any:
    return jax.tree.structure(MLP([[0.0]], [0.0]))
