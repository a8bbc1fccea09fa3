import functools

import jax
import numpy as np
import pytest

from jaxsing.fitting import curvature
from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.objective import Problem, as_given, is_penalised
from jaxsing.fitting.table import make_table, rows_of


@pytest.mark.parametrize("inputs", [1, 5])
def test_the_matrices_match_the_autodiff_jacobian_when_summed_in_parts(monkeypatch, inputs):
    monkeypatch.setattr(curvature, "_MOST_ENTRIES", 100)
    generator = np.random.default_rng(0)
    x, y, weights = (generator.random(shape) for shape in [(37, inputs), (37, 2), 37])
    architecture = Architecture(inputs, (3,), 2, "sigmoid", None, True, True)
    rows = rows_of(architecture, make_table(architecture, x, y, weights, True).columns)
    problem = Problem(architecture, rows, np.ones(2), 0.1, 0.0, 0.0, 0.0)

    def outputs(vector):
        inner, outer = architecture.layers(vector)
        return (
            rows.root * (outer[:, :-1] @ jax.nn.sigmoid(inner @ rows.x) + outer[:, -1:])
        ).ravel()

    @jax.jit
    def evaluate(vector):
        here = as_given(problem, vector)
        ours = (
            curvature.full_matrix,
            functools.partial(curvature.projected_matrix, sample=None),
            curvature.log_volume,
        )
        return jax.jacfwd(outputs)(vector), *(function(problem, here) for function in ours)

    jacobian, full, projected, volume = map(
        np.asarray, evaluate(generator.normal(size=architecture.size))
    )
    expected, size = (
        jacobian.T @ jacobian + 0.1 * np.diag(is_penalised(architecture)),
        len(projected),
    )
    np.testing.assert_allclose(full, expected, atol=1e-12)
    np.testing.assert_allclose(
        projected, np.linalg.inv(np.linalg.inv(expected)[:size, :size]), atol=1e-10
    )
    assert volume == pytest.approx(np.linalg.slogdet(expected)[1] - (len(full) - 2) * np.log(0.1))
