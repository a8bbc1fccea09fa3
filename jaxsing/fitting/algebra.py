"""Dense linear algebra that also works inside a single kernel, where LAPACK cannot be called."""

import functools
import operator

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.lanes import is_in_single_kernel, put, stored
from jaxsing.landscape.tiles import at

_SHORT_SUM = 4


def times(left: Float[Array, "a b"], right: Float[Array, "b c"]) -> Float[Array, "a c"]:
    """left @ right. A short sum is written out, so that it fuses with what follows."""
    if len(right) > _SHORT_SUM:
        return left @ right
    terms = (left[:, i, None] * right[None, i] for i in range(len(right)))
    return functools.reduce(operator.add, terms)


def overlaps(left: Float[Array, "a rows"], right: Float[Array, "b rows"]) -> Float[Array, "a b"]:
    """left @ rightᵀ."""
    return jax.lax.dot_general(left, right, (((1,), (1,)), ((), ())))


def whiten(
    matrix: Float[Array, "a a"], right: Float[Array, "a b"]
) -> tuple[Float[Array, "a a"], Float[Array, "a b"]]:
    """Cholesky's U with UᵀU = `matrix`, and U⁻ᵀ `right`. They are NaN unless it is positive."""
    size = len(matrix)
    if not is_in_single_kernel():
        lower = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
        return lower.T, jax.scipy.linalg.solve_triangular(lower, right, lower=True)
    both = stored(jnp.concatenate([matrix, right], axis=1))

    def fill(index: Array, done: Array) -> Array:
        row = stored(at(both, index) - stored(at(done, slice(None), index)) @ done)
        row *= stored(1 / jnp.sqrt(at(row, index)))
        return put(done, jnp.where(jnp.arange(len(row)) < index, 0.0, row), index)

    done = jax.lax.fori_loop(0, size, fill, jnp.zeros_like(both))
    return done[:, :size], done[:, size:]


def solve(matrix: Float[Array, "a a"], right: Float[Array, "a b"]) -> Float[Array, "a b"]:
    """Solve a positive definite system."""
    upper, half = stored(whiten(matrix, right))
    if not is_in_single_kernel():
        return jax.scipy.linalg.solve_triangular(upper, half)

    def fill(turn: Array, done: Array) -> Array:
        index = len(upper) - 1 - turn
        known = (at(upper, index)[:, None] * done).sum(0)
        return put(done, stored((at(half, index) - known) / at(upper, index, index)), index)

    return jax.lax.fori_loop(0, len(upper), fill, jnp.zeros_like(half))
