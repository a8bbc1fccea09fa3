"""1/(1 + exp(−a))."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.network.activations.definition import Definition
from jaxsing.network.elementary import exp2m1


def _value_and_slope(a: Array) -> tuple[Array, Array]:
    value = 1 / (2 + exp2m1(jnp.clip(a / -math.log(2), -1000, 1000)))
    return value, value * (1 - value)


DEFINITION = Definition(jax.nn.sigmoid, _value_and_slope)
