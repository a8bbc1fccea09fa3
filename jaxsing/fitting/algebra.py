"""Dense linear algebra, in the forms that XLA runs fastest."""

import functools
import operator

import jax
from jaxtyping import Array, Float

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


def whiten(matrix: Float[Array, "a a"], right: Float[Array, "a b"]) -> Float[Array, "a b"]:
    """L⁻¹ `right`, where L Lᵀ = `matrix`."""
    return jax.scipy.linalg.solve_triangular(_cholesky(matrix), right, lower=True)


def solve(matrix: Float[Array, "a a"], right: Float[Array, "a b"]) -> Float[Array, "a b"]:
    """Solve a positive definite system. The result is NaN for any other."""
    return jax.scipy.linalg.cho_solve((_cholesky(matrix), True), right)


def _cholesky(matrix: Float[Array, "a a"]) -> Float[Array, "a a"]:
    return jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
