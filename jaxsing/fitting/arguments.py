"""Checks on the arguments of `fit`."""

import functools
from typing import Any

import jax
import numpy as np

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.auto import auto_method
from jaxsing.fitting.damped import Damped
from jaxsing.fitting.descent import LineSearch, Unguarded
from jaxsing.fitting.methods import Method
from jaxsing.fitting.models import architecture_of
from jaxsing.fitting.objective import as_given, by_pseudo_inverse
from jaxsing.fitting.table import checked_columns
from jaxsing.network.activations import function_of
from jaxsing.network.checks import number, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.optimizers import RATE_NOT_KNOWN, built, refuse_second_rate

METHODS = ("auto", "bpwa", "lm", "elm", "backprop")
_BACKPROP_RATE = 0.01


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


def checked_method(
    architecture: Architecture, method: Any, rate: Any, optimizer: Any, restarts: Any
) -> tuple[Method, float]:
    """The method's step, and its rate."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {list(METHODS)}, got {method!r}")
    stepped = rate is not None or optimizer is not None
    if stepped and method not in ("bpwa", "backprop"):
        raise ValueError(f"rate and optimizer are for 'bpwa' and 'backprop', not for {method!r}")
    if restarts and method != "auto":
        raise ValueError("restarts is for method='auto'; give a range of seeds instead")
    refuse_second_rate(optimizer, rate)
    rate = number("rate", _BACKPROP_RATE if rate is None else rate, at_least=1e-300)
    if callable(optimizer):
        optimizer = _traceable(optimizer, rate)
    elif optimizer is not None:
        built(optimizer, rate)  # Which checks it.
    if method == "backprop":
        import optax  # Not above, because it is slow to load.

        return Unguarded(as_given, optimizer or optax.adam), rate
    if stepped:
        return Unguarded(by_pseudo_inverse, optimizer), rate
    if method == "auto":
        return auto_method(architecture), rate
    return Damped(projected=False) if method == "lm" else LineSearch(by_pseudo_inverse, 0), rate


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


def factorised(architecture: Architecture, method: Method) -> int:
    """The side of the largest matrix that a step factorises."""
    moved = method.moved(architecture) if isinstance(method, Damped) else 0
    return max(moved, architecture.hidden[-1])


def require_room(architecture: Architecture, method: Method, rows: int, fits: int) -> None:
    """Refuse a fit that the memory cannot hold."""
    size, width = architecture.size, sum(architecture.hidden) + architecture.outputs
    matrices = 8 * factorised(architecture, method) ** 2
    need = rows * (3 * architecture.inputs + 6 * width) + matrices + size * (600 + 200 * fits)
    require_memory(f"fitting {size:,} weights to {rows:,} rows", 8 * need)


@functools.lru_cache(maxsize=128)
def _traceable(optimizer: Any, rate: float) -> Any:
    """The function, so that a new rate compiles nothing, unless it needs the rate's value."""

    def build(rate: Any) -> None:
        built(optimizer, rate)

    try:
        jax.eval_shape(build, rate)
    except RATE_NOT_KNOWN:
        return built(optimizer, rate)
    return optimizer
