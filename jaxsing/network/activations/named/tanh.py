"""tanh a, which is 2 sigmoid(2a) − 1."""

import math

import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.network.activations.definition import STEP, Definition, Mixture
from jaxsing.network.activations.named.sigmoid import VARIANCES, WEIGHTS
from jaxsing.network.elementary import exp2m1


def _value_and_slope(a: Array) -> tuple[Array, Array]:
    grown = exp2m1(jnp.clip(a * (2 / math.log(2)), -100, 100))
    value = grown / (grown + 2)
    return value, 1 - value**2


_MIXTURE = Mixture(STEP, tuple(2 * w for w in WEIGHTS), tuple(v / 4 for v in VARIANCES))
DEFINITION = Definition(jnp.tanh, _value_and_slope, _MIXTURE)
