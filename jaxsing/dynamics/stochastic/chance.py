"""Random numbers as pure functions of a seed and a position, so that no run affects another.

`jax.random` works that way too, but its generator and its normal numbers do not vectorise on the
CPU, and would take most of the time of a step.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt64

from jaxsing.landscape.lanes import flat, shared, stored
from jaxsing.network.elementary import log, sine

_ORDER_STREAM = 2**62  # Positions from here on serve `permuted`, and those below serve `normals`.
_FEISTEL_ROUNDS = 4


def key_of(seed: Int[Array, "*lanes"]) -> UInt64[Array, "*lanes"]:
    """The key of a seed's stream. Neighbouring seeds get unrelated keys."""
    return _hash(seed)


def normals(
    key: UInt64[Array, "*#lanes"], index: Int[Array, "*#lanes"], count: int
) -> Float[Array, "count *lanes"]:
    """The `index`-th group of `count` standard normal numbers, by the Box–Muller transform."""
    pairs = (count + 1) // 2
    position = index[None] * pairs + shared(jnp.arange(pairs), index.ndim)
    bits = stored(_hash(key[None] + stored(_hash(position))))
    radius = stored(jnp.sqrt(-2 * log(_centred(bits >> 32) + 0.5)))
    # The sine of a quarter of the angle, which two doublings bring to the whole circle.
    quarter = stored(sine(_centred(bits)))
    half = stored(2 * quarter * jnp.sqrt(1 - quarter**2))
    first = shared(jnp.arange(2) == 0, half.ndim)
    circle = jnp.where(
        first, 1 - 2 * half[None] ** 2, 2 * half[None] * (1 - 2 * quarter[None] ** 2)
    )
    return flat(stored(radius[None] * circle))[:count]


def permuted(
    key: UInt64[Array, "*#lanes"], epoch: Int[Array, ""], index: Int[Array, "*#lanes"], size: int
) -> Int[Array, "*lanes"]:
    """Where `index` goes under this epoch's random permutation of `range(size)`.

    A Feistel network permutes the cells of a grid that is barely larger than `size`. It is applied
    again to a cell that lands outside, so no table is needed.
    """
    rows = math.isqrt(size - 1) + 1
    columns = -(-size // rows)
    secret = stored(_hash(key + _hash(_ORDER_STREAM + epoch)))

    def shifted(value: Array, limit: int, by: Array) -> Array:
        value += ((_hash(secret + by.astype(jnp.uint64)) >> 32) * limit >> 32).astype(int)
        return stored(jnp.where(value < limit, value, value - limit))

    def scramble(row: Array, column: Array) -> tuple[Array, Array]:
        for turn in range(_FEISTEL_ROUNDS):
            row = shifted(row, rows, column + 2 * turn * rows)
            column = shifted(column, columns, row + (2 * turn + 1) * rows)
        return row, column

    def outside(cell: tuple[Array, Array]) -> Array:
        return cell[0] * columns + cell[1] >= size

    def again(cell: tuple[Array, Array]) -> tuple[Array, Array]:
        return jax.tree.map(
            lambda new, old: jnp.where(outside(cell), new, old), scramble(*cell), cell
        )

    cell = scramble(*stored(jnp.divmod(index, columns)))
    row, column = jax.lax.while_loop(lambda cell: outside(cell).any(), again, cell)
    return row * columns + column


def _hash(number: Array) -> Array:
    """The output of SplitMix64 at this position, from Steele, Lea and Flood, "Fast splittable
    pseudorandom number generators".
    """
    bits = (number.astype(jnp.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def _centred(bits: Array) -> Array:
    """The lowest 32 bits as a number strictly between −1/2 and 1/2."""
    return (bits.astype(jnp.int32).astype(float) + 0.5) * 2.0**-32
