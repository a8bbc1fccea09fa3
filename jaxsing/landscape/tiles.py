"""Products and inverses of small square matrices, in every lane at once."""

import jax
import jax.numpy as jnp
from jax.lax import dynamic_slice_in_dim
from jaxtyping import Array, Float

from jaxsing.landscape.base import Mask, Matrix
from jaxsing.landscape.lanes import is_for_gpu, repeat, shared, stored, total

Tile = Float[Array, "b b *lanes"]

SMALL_TILE = 8  # Up to this side, sums and eliminations are written out.
LARGEST_IN_LANES = 32  # On a GPU, larger matrices are worth moving into its matrix units.


def at(array: Array, *index: Array | slice) -> Array:
    """`array[index]`, for indices that are never negative."""
    return array.at[index].get(wrap_negative_indices=False)


def product(
    left: Float[Array, "b a *lanes"], right: Float[Array, "b c *lanes"]
) -> Float[Array, "a c *lanes"]:
    """leftᵀ right. A batched matrix product would move the lanes to the front and back."""
    if left.ndim == 2 if is_for_gpu() else len(left) > SMALL_TILE:
        return jnp.einsum("ba...,bc...->ac...", left, right)
    return total(left[:, :, None] * right[:, None], 0)


def invert(tile: Tile, symmetric: bool) -> tuple[Tile, Mask]:
    """The inverse, and whether all pivots were positive, by Gauss–Jordan's sweep operator."""
    side, lane_axes = len(tile), tile.ndim - 2

    def eliminate(index: Array, carry: tuple[Tile, Mask]) -> tuple[Tile, Mask]:
        tile, positive = carry
        here = shared(jnp.arange(side) == index, lane_axes)
        pivot = stored(at(tile, index, index))
        row = stored(jnp.where(here, -1.0, at(tile, index)))
        column = row if symmetric else stored(jnp.where(here, -1.0, at(tile, slice(None), index)))
        scaled = stored(row * stored(1 / pivot)[None])
        rest = jnp.where(here[:, None] | here[None], 0.0, tile)
        return rest - column[:, None] * scaled[None], positive & (pivot > 0)

    swept, positive = repeat(side, eliminate, (tile, jnp.ones(tile.shape[2:], bool)))
    return stored(-swept), positive


def invert_by_tiles(matrix: Matrix, side: int, symmetric: bool) -> tuple[Matrix, Mask]:
    """`invert` with a tile for each pivot. It does more work than LU, but in a few wide passes.

    `side` divides the matrix. It is at most `SMALL_TILE`, or else a multiple of that.
    """
    size, lane_axes = len(matrix), matrix.ndim - 2
    if size == side:
        return invert(matrix, symmetric)
    if lane_axes and size > LARGEST_IN_LANES:
        inverses = jax.vmap(lambda one: invert_by_tiles(one, side, symmetric), -1, -1)(matrix)
        return jax.lax.optimization_barrier(inverses)  # Or each solve would transpose them back.

    def eliminate(turn: Array, carry: tuple[Matrix, Mask]) -> tuple[Matrix, Mask]:
        (matrix, positive), first = carry, turn * side
        row = dynamic_slice_in_dim(matrix, first, side, 0)
        column = row if symmetric else dynamic_slice_in_dim(matrix, first, side, 1).swapaxes(0, 1)
        pivot = dynamic_slice_in_dim(row, first, side, 1)
        inverse, pivot_positive = invert_by_tiles(pivot, min(side, SMALL_TILE), symmetric)
        unit = shared(jnp.arange(size)[None] == first + jnp.arange(side)[:, None], lane_axes)
        here = unit.any(0)
        row, column = (jnp.where(here[None], -1.0 * unit, part) for part in (row, column))
        scaled = product(inverse.swapaxes(0, 1), row)
        # Without the barrier each entry of the matrix would compute these for itself.
        update = product(*jax.lax.optimization_barrier((column, scaled)))
        return jnp.where(
            here[:, None] | here[None], 0.0, matrix
        ) - update, positive & pivot_positive

    start = (matrix, jnp.ones(matrix.shape[2:], bool))
    swept, positive = jax.lax.fori_loop(0, size // side, eliminate, start)
    return -swept, positive
