"""The kernel of the erf activation: Gaussian averages of two units, and their derivatives.

With r = 1/√(1 + ‖J‖²), U = r J and ρ = Uᵢ·Uⱼ, the paper's eqs. (17) and (18) are

    I1 = (2/π) asin ρ        I2 = ∂I1/∂Jᵢ = (2/π) rᵢ (Uⱼ − ρ Uᵢ) / √(1 − ρ²).

Nothing here subtracts ρ from 1, so large and nearly parallel weights lose no accuracy.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.lanes import identity, stored, total
from jaxsing.network.elementary import horner

_SCALE = 2 / math.pi

# A Chebyshev fit of (asin x − x)/x³ in x², for |x| ≤ sin(π/8), highest power first.
# It gives asin x to 2e-17 of its value.
_ARCSIN_SERIES = (
    0.01647922680164831,
    0.006917993372766927,
    0.012071996917371618,
    0.013908724811727908,
    0.017356465077351616,
    0.022372011623277,
    0.030381947803121628,
    0.04464285710415129,
    0.07500000000017251,
    0.16666666666666655,
)


class Units(NamedTuple):
    """Hidden units, normalised as the kernel needs them."""

    shrink: Float[Array, "k *lanes"]  # r
    direction: Float[Array, "k n *lanes"]  # U


class Pairs(NamedTuple):
    """What the kernel knows of each unit i of one set with each unit j of another."""

    first: Units
    sine: Float[Array, "i j *lanes"]  # ρ
    cosine: Float[Array, "i j *lanes"]  # √(1 − ρ²)
    secant: Float[Array, "i j *lanes"]  # Its reciprocal.
    across: Float[Array, "i j n *lanes"]  # Uⱼ − ρ Uᵢ

    def with_first(self, count: int) -> "Pairs":
        """The pairs with the first `count` units of the second set."""
        return Pairs(self.first, *(array[:, :count] for array in self[1:]))


def normalise(inner: Float[Array, "k n *lanes"]) -> Units:
    """Prepare units for `pair_up`."""
    shrink = stored(1 / jnp.sqrt(1 + total(inner * inner, 1)))
    return Units(shrink, inner * shrink[:, None])


def pair_up(first: Units, second: Units) -> Pairs:
    """Pair every unit of `first` with every unit of `second`."""
    own, other = first.direction[:, None], second.direction[None]
    sine = stored(total(own * other, 2))
    sign = jnp.where(sine < 0, -1.0, 1.0)
    gap = other - sign[:, :, None] * own
    # 1 − |ρ| as a sum of squares, which follows from r² + ‖U‖² = 1.
    deficit = stored(
        (first.shrink[:, None] ** 2 + second.shrink[None] ** 2 + total(gap * gap, 2)) / 2
    )
    square = deficit * (2 - deficit)
    secant = stored(1 / jnp.sqrt(square))
    return Pairs(first, sine, square * secant, secant, gap + (sign * deficit)[:, :, None] * own)


def value(pairs: Pairs) -> Float[Array, "i j *lanes"]:
    """I1 of each pair."""
    return _SCALE * angle_of(pairs.sine, pairs.cosine)


def slope(pairs: Pairs, weight: Float[Array, "j *lanes"]) -> Float[Array, "i n *lanes"]:
    """Σⱼ weightⱼ ∂I1/∂Jᵢ."""
    terms = (weight[None] * pairs.secant)[:, :, None] * pairs.across
    return _SCALE * pairs.first.shrink[:, None] * total(terms, 1)


def slopes(pairs: Pairs) -> Float[Array, "i j n *lanes"]:
    """I2 = ∂I1/∂Jᵢ of each pair."""
    return (_SCALE * pairs.first.shrink[:, None] * pairs.secant)[:, :, None] * pairs.across


def own_curvature(pairs: Pairs, weight: Float[Array, "j *lanes"]) -> Float[Array, "i n n *lanes"]:
    """Σⱼ weightⱼ ∂²I1/∂Jᵢ², with Jⱼ held still."""
    (shrink, direction), sine, _, secant, across = pairs
    first_order = weight[None] * secant
    bent = stored((first_order * sine * secant**2)[:, :, None] * across)
    pull = stored(total(first_order[:, :, None] * across, 1))
    lean = stored(total(first_order * sine, 1))
    row, column = direction[:, :, None], direction[:, None]
    curvature = (
        total(bent[:, :, :, None] * across[:, :, None], 1)
        - row * pull[:, None]
        - pull[:, :, None] * column
        - lean[:, None, None] * (identity(direction.shape[1], shrink.ndim - 1)[None] - row * column)
    )
    return _SCALE * shrink[:, None, None] ** 2 * curvature


def cross_curvature(
    pairs: Pairs,
    back: Pairs,
    weight: Float[Array, "i *lanes"],
    back_weight: Float[Array, "j *lanes"],
) -> Float[Array, "i n j n *lanes"]:
    """weightᵢ back_weightⱼ ∂²I1/∂Jᵢ∂Jⱼ. `back` pairs the same two sets the other way round."""
    (shrink, direction), sine, _, secant, across = pairs
    other = back.first
    strength, other_strength = weight * shrink, back_weight * other.shrink
    factor = stored(_SCALE * strength[:, None] * other_strength[None] * secant)
    left = stored((sine * secant**2)[:, :, None] * across - direction[:, None])
    rank_one = left.swapaxes(1, 2)[:, :, :, None] * back.across.swapaxes(0, 1)[:, None]
    projection = identity(direction.shape[1], shrink.ndim - 1)[:, None] - (
        other.direction.swapaxes(0, 1)[:, :, None] * other.direction[None]
    )
    return factor[:, None, :, None] * (rank_one + projection[None])


def angle_of(sine: Array, cosine: Array) -> Array:
    """The angle with this sine and this positive cosine.

    `jnp.arcsin` is a scalar library call on the CPU, and cannot use the accurate cosine.
    Here a rotation by 0, π/4 or π/2 brings the angle within π/8 of zero.
    """
    sign = jnp.where(sine < 0, -1.0, 1.0)
    size = sign * sine
    low, high = size < math.sin(math.pi / 8), size > math.cos(math.pi / 8)
    x = jnp.where(low, size, jnp.where(high, -cosine, (size - cosine) * math.sqrt(0.5)))
    rotation = jnp.where(low, 0.0, jnp.where(high, math.pi / 2, math.pi / 4))
    square = x * x
    # Two short chains of products, odd and even, overlap in the processor where one would stall.
    odd, even = (horner(_ARCSIN_SERIES[first::2], square * square) for first in (0, 1))
    series = even + square * odd
    return sign * (rotation + (x + x * square * series))
