import jax
import numpy as np
import pytest

from jaxsing.landscape.factor import factorise, is_positive


@pytest.mark.parametrize(("size", "lanes"), [(6, 5), (20, 5), (23, 5), (53, 1)])
def test_solutions_and_definiteness_match_lapack(size, lanes):
    generator = np.random.default_rng(size)
    matrix = generator.normal(size=(lanes, size, size))
    matrix += matrix.swapaxes(1, 2)
    right = generator.normal(size=(1, size, lanes))
    # The first unknown is taken out, and the rest is shifted to just either side of definite.
    least = np.linalg.eigvalsh(matrix[:, 1:, 1:])[:, 0]

    @jax.jit
    def run(diagonal):
        factors = factorise(matrix.transpose(1, 2, 0), diagonal)
        return factors.solve(right), factors.positive, is_positive(matrix.T, diagonal)

    for margin in (-1e-3, 1e-3):
        diagonal = np.tile(margin - least, (1, size, 1))
        diagonal[0, 0] = np.inf
        solution, *verdicts = run(diagonal)
        assert (np.array(verdicts) == (margin > 0)).all()
    shifted = matrix[:, 1:, 1:] + (margin - least)[:, None, None] * np.eye(size - 1)
    expected = np.linalg.solve(shifted, right[0, 1:].T[..., None])[..., 0]
    np.testing.assert_allclose(solution[0, 1:].T, expected, rtol=1e-6, atol=1e-8)
    assert not solution[0, 0].any()


@pytest.mark.parametrize(("size", "lanes"), [(6, 5), (23, 5), (53, 1)])
def test_matrices_that_are_not_symmetric(size, lanes):
    generator = np.random.default_rng(size)
    matrix, right = generator.normal(size=(size, size, lanes)), np.ones((1, size, lanes))

    @jax.jit
    def run(diagonal):
        factors = factorise(matrix, diagonal, symmetric=False)
        return factors.solve(right), is_positive(matrix, diagonal, symmetric=False)

    for shift in (0.5 * size**0.5, 3 * size**0.5):
        solution, positive = run(shift * right)
        shifted = matrix.transpose(2, 0, 1) + shift * np.eye(size)
        minors = [np.linalg.det(shifted[:, :i, :i]) for i in range(1, size + 1)]
        np.testing.assert_array_equal(positive, (np.array(minors) > 0).all(0))
    np.testing.assert_allclose(solution[0].T, np.linalg.solve(shifted, np.ones(size)), atol=1e-13)
