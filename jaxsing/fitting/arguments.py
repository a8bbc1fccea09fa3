"""Checks on the arguments of `fit`."""

from typing import Any

import numpy as np

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.damped import Damped
from jaxsing.fitting.descent import LineSearch, Unguarded
from jaxsing.fitting.methods import Method
from jaxsing.fitting.models import architecture_of
from jaxsing.fitting.objective import as_given, by_pseudo_inverse
from jaxsing.fitting.table import checked_columns
from jaxsing.network.activations import function_of
from jaxsing.network.checks import whole_number
from jaxsing.network.memory import require_memory

METHODS = ("auto", "bpwa", "lm", "elm", "backprop")


def checked_architecture(inputs: int, outputs: int, choices: tuple, start: Any) -> Architecture:
    """The network that was asked for, which must agree with the start if there is one."""
    hidden, activation, output_activation, inner_bias, outer_bias = choices
    if hidden is not None:
        hidden = hidden if isinstance(hidden, list | tuple) and hidden else [hidden]
        hidden = tuple(whole_number("hidden", units) for units in hidden)
    wanted = Architecture(inputs, hidden, outputs, *choices[1:])
    if start is not None:
        found = architecture_of(start)
        for name, asked, has in zip(Architecture._fields, wanted, found, strict=True):
            if asked is not None and asked != has:
                raise ValueError(f"start has {name} = {has!r}, where {asked!r} is needed")
        return found
    if hidden is None:
        raise ValueError("fit needs hidden, the number of hidden units, or a start")
    activation = "sigmoid" if activation is None else activation
    function_of("activation", activation)
    biases = (bias is None or bool(bias) for bias in (inner_bias, outer_bias))
    return Architecture(inputs, hidden, outputs, activation, output_activation, *biases)


def checked_method(method: Any, rate: Any, optimizer: Any, restarts: Any) -> Method | None:
    """The method's step, or `None` for `"auto"`, which chooses its own."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {list(METHODS)}, got {method!r}")
    stepped = rate is not None or optimizer is not None
    if stepped and method not in ("bpwa", "backprop"):
        raise ValueError(f"rate and optimizer are for 'bpwa' and 'backprop', not for {method!r}")
    if restarts and method != "auto":
        raise ValueError("restarts is for method='auto'; give a range of seeds instead")
    if hasattr(optimizer, "update") and rate is not None:
        raise ValueError("rate cannot change an optimizer that is built; pass one like optax.adam")
    if not (optimizer is None or callable(optimizer) or hasattr(optimizer, "update")):
        raise TypeError(f"optimizer must come from optax, got {optimizer!r:.80}")
    if method == "backprop":
        import optax  # Not above, because it is slow to load.

        return Unguarded(as_given, optimizer or optax.adam)
    if stepped:
        return Unguarded(by_pseudo_inverse, optimizer)
    return {"auto": None, "lm": Damped(projected=False)}.get(
        method, LineSearch(by_pseudo_inverse, 0)
    )


def checked_weights(weights: Any, rows: int) -> np.ndarray | None:
    """The rows' weights."""
    if weights is None:
        return None
    column = checked_columns("weights", weights)
    if column.shape != (rows, 1):
        raise ValueError(
            f"weights must have one entry for each of {rows} rows, got {np.shape(weights)}"
        )
    if column.min() < 0 or not column.any():
        raise ValueError("weights must not be negative, nor all zero")
    return column[:, 0]


def require_room(architecture: Architecture, rows: int, method: str, fits: int) -> None:
    """Refuse a fit that the memory cannot hold."""
    size, width = architecture.size, sum(architecture.hidden) + architecture.outputs
    matrices = 8 * (size if method == "lm" else architecture.hidden[-1]) ** 2
    need = rows * (3 * architecture.inputs + 6 * width) + matrices + size * (600 + 200 * fits)
    require_memory(f"fitting {size:,} weights to {rows:,} rows", 8 * need)
