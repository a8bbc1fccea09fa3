"""The paper's activation, and its parts in forms that vectorise."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.network.activations.definition import STEP, Definition, Mixture
from jaxsing.network.elementary import exp2m1, horner

_SATURATED = 9.0  # From here on, 1 − exp(−a²/2) rounds to 1.

# A minimax fit of (1 − exp(a²/2) erfc(a/√2))/a for a ≥ 0, weighted by its share of erf(a/√2),
# which it gives to 2e-17 of its value. Highest power first.
_NUMERATOR = (
    0.00015535205901276404,
    0.0031260489738599946,
    0.028486053182809168,
    0.14983448238889752,
    0.48080788870562013,
    0.9003699081912043,
    0.7978845608028654,
)
_DENOMINATOR = (
    0.00015535154954675884,
    0.003250023829413516,
    0.031078718296797318,
    0.17451451943018054,
    0.617386912387515,
    1.3691179448845212,
    1.7551034034072495,
    1.0,
)


def erf(a: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The paper's activation, erf(a / √2)."""
    return jax.scipy.special.erf(a / math.sqrt(2))


def saturation(a: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """1 − exp(−a²/2), from which `erf_value` and `erf_slope` both follow without a library call."""
    return -exp2m1(_clipped(a) ** 2 * (-0.5 / math.log(2)))


def erf_value(a: Float[Array, "*shape"], saturated: Array) -> Float[Array, "*shape"]:
    """`erf(a)` to 1e-15 of its value, given `saturation(a)`."""
    size = _clipped(a)
    ratio = size * horner(_NUMERATOR, size) / horner(_DENOMINATOR, size)
    return jnp.copysign(saturated + (1 - saturated) * ratio, a)


def erf_slope(saturated: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The derivative of `erf` to 1e-15, given `saturation(a)`."""
    return math.sqrt(2 / math.pi) * (1 - saturated)


def _clipped(a: Array) -> Array:
    # This is one instruction, where `minimum` is three. Both keep a NaN.
    return jnp.where(jnp.abs(a) > _SATURATED, _SATURATED, jnp.abs(a))


def _value_and_slope(a: Array) -> tuple[Array, Array]:
    saturated = saturation(a)
    return erf_value(a, saturated), erf_slope(saturated)


DEFINITION = Definition(erf, _value_and_slope, Mixture(STEP, weights=(2.0,), variances=(1.0,)))
