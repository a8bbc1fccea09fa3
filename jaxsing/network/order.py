"""The order of a network's weights: the paper's J1, w1, J2, w2, ..."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.network.activations import Activation
from jaxsing.network.checks import is_traced, real_array, real_numbers
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.mlp import MLP

LAYERS = ("inner", "outer", "inner_bias", "outer_bias")


def flatten(network: MLP) -> Float[Array, "*batch p"]:
    """All weights in one vector: for each unit Jᵢ, its bias and wᵢ, then the output bias."""
    rows = _rows(network)
    vectors = rows.reshape(*network.batch_shape, math.prod(rows.shape[-2:]))
    if network.outer_bias is not None:
        vectors = vectors[..., places(network)]
    return real_array("network", vectors)


def places(network: MLP) -> Int[np.ndarray, " p"]:
    """Where each weight of `flatten` lies in the flattened rows."""
    form = Form.of(network)
    return np.flatnonzero(
        form.exists(np.broadcast_to(0, form.shape(network.units, network.inputs)))
    )


def unflatten(vector: Any, like: MLP) -> MLP:
    """The inverse of `flatten`. Leading axes of `vector` become the batch."""
    vector = (real_array if is_traced(vector) else real_numbers)("vector", vector)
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
    """Names in the order of `flatten`.

    `J2_1` is the weight from input 1 to unit 2, `b2` is that unit's bias, `w2` is its output weight
    and `c` is the output bias. With an axis of outputs, `w2_1` and `c_1` belong to the first.
    """
    form = Form.of(network)
    outputs = [f"_{i}" for i in range(1, form.outputs + 1)] if form.output_shape else [""]
    names = []
    for unit in range(1, network.units + 1):
        names += [f"J{unit}_{i}" for i in range(1, network.inputs + 1)]
        names += [f"b{unit}"] * form.inner_bias + [f"w{unit}{output}" for output in outputs]
    return names + [f"c{output}" for output in outputs] * form.outer_bias


def to_rows(network: MLP) -> Float[Array, "*batch k n+1"]:
    """The rows that the numerics work on, as `Form` lays them out: (Jᵢ, wᵢ) in the plain case."""
    return real_array("network", _rows(network))


def host_rows(network: MLP) -> Float[np.ndarray, "*batch k n+1"]:
    """As `to_rows`, in NumPy, for a network that is known."""
    return np.asarray(_rows(network))


def from_rows(rows: Any, form: Form = PLAIN) -> MLP:
    """The inverse of `to_rows`. NumPy rows are viewed, and not copied."""
    units = rows[..., :-1, :] if form.outer_bias else rows
    outputs = slice(-form.outputs, None) if form.output_shape else -1
    inputs = rows.shape[-1] - form.outputs - form.inner_bias
    return from_layers(
        form.activation,
        inner=units[..., :inputs],
        outer=units[..., outputs],
        inner_bias=units[..., inputs] if form.inner_bias else None,
        outer_bias=rows[..., -1, outputs] if form.outer_bias else None,
    )


def own_copy(rows: Any, form: Form = PLAIN) -> MLP:
    """As `from_rows`, with arrays of its own, for a user."""
    return MLP(**layers_of(from_rows(rows, form)), activation=form.activation)


def layers_of(network: MLP) -> dict[str, Any]:
    """The arrays that a network has, by their names in `MLP`."""
    return {name: array for name in LAYERS if (array := getattr(network, name)) is not None}


def from_layers(activation: Activation, **layers: Any) -> MLP:
    """A network on these very arrays, with no check and no copy."""
    present = tuple(name for name in LAYERS if layers.get(name) is not None)
    return jax.tree.unflatten(_structure(activation, present), [layers[name] for name in present])


def _rows(network: MLP) -> Any:
    """Known weights are arranged by NumPy, so that a new shape compiles nothing."""
    xp: Any = jnp if is_traced(network) else np
    form, batch = Form.of(network), network.batch_shape
    columns = [
        xp.asarray(network.inner),
        xp.asarray(network.outer).reshape(*batch, network.units, form.outputs),
    ]
    if form.inner_bias:
        columns.insert(1, xp.asarray(network.inner_bias)[..., None])
    rows = xp.concatenate(columns, axis=-1, dtype=xp.float64)
    if not form.outer_bias:
        return rows
    offset = xp.asarray(network.outer_bias).reshape(*batch, 1, form.outputs)
    zeros = xp.zeros((*batch, 1, rows.shape[-1] - form.outputs))
    return xp.concatenate([rows, xp.concatenate([zeros, offset], axis=-1)], axis=-2)


@functools.lru_cache(maxsize=256)
def _structure(activation: Activation, present: tuple[str, ...]) -> Any:
    examples: dict[str, Any] = dict(zip(LAYERS, ([[0.0]], [0.0], [0.0], 0.0), strict=True))
    return jax.tree.structure(MLP(**{n: examples[n] for n in present}, activation=activation))
