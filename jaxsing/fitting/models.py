"""Between users' networks, in their own units, and the loop's vectors in standard units."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.table import Table, reciprocal
from jaxsing.network.deep import DeepMLP
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_layers

Model = MLP | DeepMLP


def architecture_of(model: Any) -> Architecture:
    """That of a user's start."""
    if not isinstance(model, Model) or (isinstance(model, MLP) and model.batch_shape):
        raise TypeError("start must be one jaxsing.MLP or DeepMLP")
    *hidden, (outer, outer_bias) = _layers(model)
    if len({bias is None for _, bias in hidden}) > 1:
        raise ValueError("start must have biases in all its hidden layers, or in none")
    return Architecture(
        model.inputs,
        tuple(len(weights) for weights, _ in hidden),
        len(outer),
        model.activation,
        getattr(model, "output_activation", None),
        hidden[0][1] is not None,
        outer_bias is not None,
    )


def to_vector(table: Table, model: Model) -> Float[np.ndarray, " weights"]:
    """The inverse of `to_model`."""
    layers = [
        np.array(w if b is None else np.column_stack([w, b]), float) for w, b in _layers(model)
    ]
    first, last, inputs = layers[0], layers[-1], table.architecture.inputs
    first[:, inputs:] += first[:, :inputs] @ table.x_units.shift[:, None]
    first[:, :inputs] *= table.x_units.scale
    last[:, table.architecture.hidden[-1] :] -= table.y_units.shift[:, None]
    last *= reciprocal(table.y_units.scale)[:, None]
    return np.concatenate([layer.ravel() for layer in layers])


def to_model(table: Table, weights: Float[np.ndarray, "*batch weights"], one_output: bool) -> Model:
    """The network in the user's units. With `one_output`, its output has no axis of its own."""
    architecture, inputs = table.architecture, table.architecture.inputs
    layers = architecture.layers(weights.copy())
    first, last, units = layers[0], layers[-1], architecture.hidden[-1]
    first[..., :inputs] *= reciprocal(table.x_units.scale)
    first[..., inputs:] -= first[..., :inputs] @ table.x_units.shift[:, None]
    last *= table.y_units.scale[:, None]
    last[..., units:] += table.y_units.shift[:, None]

    pairs = [
        (m[..., :-1], m[..., -1]) if architecture.inner_bias else (m, None) for m in layers[:-1]
    ]
    outer = last[..., 0, :] if one_output else last.swapaxes(-1, -2)
    if architecture.outer_bias:
        outer, bias = (
            (outer[..., :-1], outer[..., -1])
            if one_output
            else (outer[..., :-1, :], outer[..., -1, :])
        )
    else:
        bias = None
    inner, inner_bias = pairs.pop()
    # The checks and copies of `MLP` would take as long as a small fit.
    top = from_layers(
        architecture.activation, inner=inner, outer=outer, inner_bias=inner_bias, outer_bias=bias
    )
    if architecture.is_shallow:
        return top
    return DeepMLP(pairs, top, output_activation=architecture.output_activation)


def _layers(model: Model) -> list[tuple[Any, Any]]:
    """Each layer's weights, as (units, inputs), and its bias."""
    top, below = (model, ()) if isinstance(model, MLP) else (model.top, model.layers)
    outer = np.asarray(top.outer).reshape(top.units, -1).T
    outer_bias = None if top.outer_bias is None else np.asarray(top.outer_bias).ravel()
    return [*below, (top.inner, top.inner_bias), (outer, outer_bias)]
