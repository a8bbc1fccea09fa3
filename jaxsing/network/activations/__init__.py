"""The activations that a network can name. Each is one file in `named`, and has its name."""

import importlib
import pkgutil
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.network.activations import named
from jaxsing.network.activations.definition import Definition
from jaxsing.network.activations.named.erf import erf, erf_slope, erf_value, saturation

__all__ = ["erf", "erf_slope", "erf_value", "saturation"]

DEFINITIONS: dict[str, Definition] = {
    module.name: importlib.import_module(f"{named.__name__}.{module.name}").DEFINITION
    for module in pkgutil.iter_modules(named.__path__)
}
ACTIVATIONS = {name: definition.function for name, definition in DEFINITIONS.items()}
Activation = str | Callable[[Array], Array]  # A name, or a JAX function that acts on each entry.


def function_of(name: str, activation: Activation) -> Callable[[Array], Array]:
    """The function that `activation` stands for. `name` is that of the argument."""
    if callable(activation):
        return activation
    if activation not in list(ACTIVATIONS):
        raise ValueError(
            f"{name} must be one of {list(ACTIVATIONS)} or a JAX function, got {activation!r}"
        )
    return ACTIVATIONS[activation]


def name_of(activation: Activation) -> str:
    """A name for messages and files. A function's is marked, so as not to pass for one of ours."""
    if isinstance(activation, str):
        return activation
    return f"function {getattr(activation, '__name__', type(activation).__name__)}"


def value_and_slope(activation: Activation, a: Float[Array, "*shape"]) -> tuple[Array, Array]:
    """An activation and its derivative, computed in a way that vectorises if it has one."""
    function = function_of("activation", activation)
    if isinstance(activation, str) and (quick := DEFINITIONS[activation].value_and_slope):
        return quick(a)
    return jax.jvp(function, (a,), (jnp.ones_like(a),))
