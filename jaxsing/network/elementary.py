"""Elementary functions in float64 from arithmetic alone.

XLA's own are scalar library calls on the CPU, which stop a whole loop from vectorising.
Each function here is good to 1e-15, on the range that it states.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# Minimax fits, highest power first: (2ˣ − 1)/x, and sin(πx/2)/x in x², both for |x| ≤ 1/2.
_EXP2 = (
    4.4565340695046027e-10,
    7.072586340803947e-09,
    1.017805261079429e-07,
    1.3215442585748415e-06,
    1.5252733851351374e-05,
    0.00015403530441740208,
    0.0013333558146397723,
    0.009618129107606885,
    0.05550410866482165,
    0.24022650695910097,
    0.6931471805599453,
)
_SINE = (
    5.633938440252914e-08,
    -3.5986433879231817e-06,
    0.0001604411507520182,
    -0.00468175413234225,
    0.07969262624604308,
    -0.6459640975062443,
    1.5707963267948966,
)
_ARTANH = tuple(1 / power for power in range(19, 0, -2))  # The series of artanh(x)/x in x².
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023


def horner(coefficients: tuple[float, ...], x: Array) -> Array:
    """The polynomial with these coefficients, highest power first."""
    value = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


def exp2m1(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """2ˣ − 1 for |x| ≤ 1000."""
    whole = jnp.round(x)
    # The sum has the exponent of 2^whole in its lowest bits.
    power = _from_bits(_bits(whole + (2.0**_FRACTION_BITS + _EXPONENT_BIAS)) << _FRACTION_BITS)
    rest = x - whole
    return (power * rest) * horner(_EXP2, rest) + (power - 1)


def log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The natural logarithm of a positive number that is not subnormal."""
    exponent = (_bits(x) - np.float64(math.sqrt(0.5)).view(np.int64)) >> _FRACTION_BITS
    near_one = _from_bits(_bits(x) - (exponent << _FRACTION_BITS))
    ratio = (near_one - 1) / (near_one + 1)
    return exponent.astype(jnp.int32) * math.log(2) + 2 * ratio * horner(_ARTANH, ratio * ratio)


def sine(quarter_turns: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """sin(πx/2) for |x| ≤ 1/2."""
    return quarter_turns * horner(_SINE, quarter_turns * quarter_turns)


def _bits(x: Array) -> Array:
    return jax.lax.bitcast_convert_type(x, jnp.int64)


def _from_bits(bits: Array) -> Array:
    return jax.lax.bitcast_convert_type(bits, jnp.float64)
