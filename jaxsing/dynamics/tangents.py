"""Small tools for writing derivative rules."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.dynamics.problem import State
from jaxsing.landscape.factor import LONE_TILE
from jaxsing.landscape.lanes import for_gpu

T = TypeVar("T")


def along(function: Callable[..., T], values: tuple, tangents: tuple) -> T:
    """The derivative of `function` along `tangents`, which have `None` for what stays the same."""

    def moved(step: tuple) -> T:
        return function(*eqx.apply_updates(values, step))

    return jax.jvp(moved, (jax.tree.map(jnp.zeros_like, tangents),), (tangents,))[1]


@jax.custom_jvp
def first_order(values: T) -> T:
    """Mark the values that a derivative is taken at, so that a second one is not silently wrong."""
    return values


@first_order.defjvp
def _refuse(primals: tuple, tangents: tuple) -> Any:
    raise NotImplementedError("flow has first derivatives only; take differences of its gradient")


def reversible(function: Callable[..., T], state: State) -> Callable[..., T]:
    """`function` of a rule, in a form that reverse mode can go through at any size."""
    # With several tiles, `factorise` has loops that JAX cannot transpose.
    return for_gpu(function) if state.weights.size > LONE_TILE else function


@jax.custom_jvp
def moving_with(value: Array, source: Array) -> Array:
    """`value`, with the derivatives of `source`."""
    return value


moving_with.defjvp(lambda primals, tangents: (moving_with(*primals), tangents[1]))
