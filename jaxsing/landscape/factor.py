"""Linear systems, factorised in every lane at once.

LAPACK takes one matrix at a time, and at these sizes a call costs more than its arithmetic.
This is block LU without pivoting, which is stable for the positive definite matrices whose
solutions are used. A symmetric matrix takes half the work, and its pivots say whether it is one.
The loops run over square tiles, so the work stays in cache and the compiled code does not grow
with the matrix. A GPU would wait on the host in those loops, so there the matrix is inverted.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import Mask, Matrix, Weights
from jaxsing.landscape.lanes import flat, identity, is_for_gpu, is_in_single_kernel, put, stored
from jaxsing.landscape.tiles import (
    LARGEST_IN_LANES,
    SMALL_TILE,
    Tile,
    at,
    invert,
    invert_by_tiles,
    product,
)

# A matrix up to SMALL_TILE is one tile, so that each solve is one product.
_LANE_TILE = 4  # Otherwise, the largest side of a tile: three of them fit the nearest cache.
LONE_TILE = 48  # With a single matrix, the rows of a tile fill the vectors instead,
_IN_CACHE = 128  # unless it is this small, and native code makes a loop over small tiles cheap.
_GPU_TILE = 24  # Each pivot costs a GPU one pass over the whole matrix.


class Factors(NamedTuple):
    """Tile (i, j) is (Lⱼᵢ)ᵀ above the diagonal, Uⱼᵢ below it, and (Uᵢᵢ)⁻ᵀ on it."""

    tiles: Float[Array, "count count b b *lanes"]
    positive: Mask  # All pivots are.

    def solve(self, right: Weights) -> Weights:
        """Solve the system for a right-hand side in the shape of the weights."""
        count, _, side, _, *lanes = self.tiles.shape
        size = len(flat(right))
        padding = [(0, count * side - size)] + [(0, 0)] * len(lanes)
        parts = stored(jnp.pad(flat(right), padding)).reshape(count, side, 1, *lanes)

        def forward(i: Array, parts: Array) -> Array:
            def subtract(j: Array, part: Array) -> Array:
                return part - product(at(self.tiles, j, i), at(parts, j))

            return put(parts, jax.lax.fori_loop(0, i, subtract, at(parts, i)), i)

        def backward(done: Array, parts: Array) -> Array:
            def subtract(j: Array, part: Array) -> Array:
                return part - product(at(self.tiles, j, i).swapaxes(0, 1), at(parts, j))

            i = count - 1 - done
            part = jax.lax.fori_loop(i + 1, count, subtract, at(parts, i))
            return put(parts, product(at(self.tiles, i, i), part), i)

        if count == 1:
            return product(self.tiles[0, 0], parts[0])[:size].reshape(right.shape)
        parts = jax.lax.fori_loop(0, count, backward, jax.lax.fori_loop(1, count, forward, parts))
        return flat(parts)[:size].reshape(right.shape)


def factorise(matrix: Matrix, diagonal: Weights, *, symmetric: bool = True) -> Factors:
    """Factorise `matrix` + diag(`diagonal`).

    An infinite entry of `diagonal` takes its unknown out of the system: it solves to zero.
    """
    size, _, *lanes = matrix.shape
    count, side = _tiling(size, math.prod(lanes))
    padding, no_padding = [(0, count * side - size)], [(0, 0)] * len(lanes)
    matrix = jnp.pad(matrix, padding * 2 + no_padding)
    diagonal = jnp.pad(flat(diagonal), padding + no_padding, constant_values=1)

    def transposed(tile: Tile) -> Tile:
        return tile if symmetric else stored(tile.swapaxes(0, 1))

    if count == 1 or is_for_gpu():
        inverse, positive = invert_by_tiles(_add_diagonal(matrix, diagonal), side, symmetric)
        return Factors(transposed(inverse)[None, None], positive)
    matrix = matrix.reshape(count, side, count, side, *lanes)
    matrix, diagonal = stored((matrix, diagonal.reshape(count, side, *lanes)))

    def reduced(tiles: Array, i: Array, j: Array) -> Tile:
        def subtract(above: Array, tile: Tile) -> Tile:
            return tile - product(at(tiles, above, i), at(tiles, j, above))

        tile = at(matrix, i, slice(None), j)
        tile = _add_diagonal(tile, jnp.where(i == j, at(diagonal, i), 0.0))
        return jax.lax.fori_loop(0, jnp.minimum(i, j), subtract, tile)

    def eliminate(i: Array, factors: Factors) -> Factors:
        def fill(j: Array, tiles: Array) -> Array:
            row = reduced(tiles, i, j)
            column = row if symmetric else transposed(reduced(tiles, j, i))
            return put(put(tiles, row, j, i), product(inverse, column), i, j)

        inverse, positive = invert(reduced(factors.tiles, i, i), symmetric)
        tiles = jax.lax.fori_loop(i + 1, count, fill, put(factors.tiles, transposed(inverse), i, i))
        return Factors(tiles, factors.positive & positive)

    empty = Factors(jnp.zeros((count, count, side, side, *lanes)), jnp.ones(lanes, bool))
    return jax.lax.fori_loop(0, count, eliminate, empty)


def is_positive(matrix: Matrix, diagonal: Weights, *, symmetric: bool = True) -> Mask:
    """Whether all pivots of `matrix` + diag(`diagonal`) are positive."""
    if len(matrix) > SMALL_TILE:
        return factorise(matrix, diagonal, symmetric=symmetric).positive
    matrix = stored(_add_diagonal(matrix, flat(diagonal)))
    positive = matrix[0, 0] > 0
    while len(matrix) > 1:
        multipliers = stored(matrix[1:, 0] * stored(1 / matrix[0, :1]))
        matrix = stored(matrix[1:, 1:] - multipliers[:, None] * matrix[:1, 1:])
        positive &= matrix[0, 0] > 0
    return positive


def _tiling(size: int, lanes: int) -> tuple[int, int]:
    """The number of tiles along an edge, and their side. Padding costs a copy, so avoid it."""
    if is_for_gpu() and size > LARGEST_IN_LANES:
        count = math.ceil(size / _GPU_TILE)
        return count, SMALL_TILE * math.ceil(size / count / SMALL_TILE)
    largest = _LANE_TILE if lanes > 1 and size > SMALL_TILE else LONE_TILE
    if is_for_gpu() or (is_in_single_kernel() and lanes == 1 and size <= _IN_CACHE):
        largest = SMALL_TILE
    fewest = math.ceil(size / largest)
    count = next((c for c in range(fewest, 2 * fewest) if size % c == 0), fewest)
    return count, math.ceil(size / count)


def _add_diagonal(tile: Tile, diagonal: Float[Array, "b *lanes"]) -> Tile:
    on_diagonal = identity(len(tile), tile.ndim - 2) > 0
    return tile + jnp.where(on_diagonal, diagonal[None], 0.0)
