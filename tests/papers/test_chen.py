import numpy as np
import pytest
from scipy import stats

import jaxsing as js


def test_sinc_has_uniform_inputs_and_noise_and_a_clean_test_set():
    x, y, x_test, y_test, hidden = js.chen.sinc(3)
    assert (x.shape, x_test.shape, hidden) == ((5000, 1), (5000, 1), 20)
    assert stats.kstest(x[:, 0], stats.uniform(-10, 20).cdf).pvalue > 0.01
    assert stats.kstest(y - (np.sin(x) / x)[:, 0], stats.uniform(-0.2, 0.4).cdf).pvalue > 0.01
    np.testing.assert_allclose(y_test * x_test[:, 0], np.sin(x_test[:, 0]), atol=1e-14)
    assert not np.isin(x_test, x).any()


def test_hermite_has_gaussian_noise_and_an_even_test_grid():
    problems = [js.chen.hermite(seed) for seed in range(20)]
    grid, values = problems[0].x_test[:, 0], problems[0].y_test
    np.testing.assert_allclose(values[[0, 50, 75]], [40.7 / np.e**8, 1.1, 7.7 / np.e**2])
    noise = [y - np.interp(x[:, 0], grid, values) for x, y, *_ in problems]
    assert stats.kstest(np.ravel(noise), stats.norm(0, 0.1).cdf).pvalue > 0.01


def test_xor_is_exclusive_or():
    x, y, *_ = js.chen.xor()
    assert len(np.unique(x, axis=0)) == 4
    np.testing.assert_array_equal(y, np.logical_xor(*x.T))


@pytest.mark.parametrize("problem", [js.chen.sinc, js.chen.hermite])
def test_the_seed_fixes_the_data(problem):
    np.testing.assert_array_equal(problem(1).y, problem(1).y)
    assert (problem(1).y != problem(2).y).all()
    with pytest.raises(ValueError, match="seed must be at least 0"):
        problem(-1)
