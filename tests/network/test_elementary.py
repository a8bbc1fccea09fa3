import jax
import mpmath
import numpy as np
import pytest

from jaxsing.network import activations, elementary

DRIVES = np.concatenate([np.linspace(-12, 12, 1200), np.geomspace(1e-100, 1e100, 201)])


def exactly(function, points):
    with mpmath.workdps(40):
        return np.array([float(function(mpmath.mpf(point))) for point in points])


@pytest.mark.parametrize(
    ("ours", "reference", "points"),
    [
        (
            elementary.exp2m1,
            lambda x: mpmath.expm1(x * mpmath.ln2),
            np.concatenate([np.linspace(-3, 3, 601), [-1000, 1000, 1e-30]]),
        ),
        (
            elementary.log,
            mpmath.log,
            np.concatenate([np.linspace(0.3, 3, 600), np.geomspace(1e-300, 1e300, 99)]),
        ),
        (elementary.sine, lambda x: mpmath.sinpi(x / 2), np.linspace(-0.5, 0.5, 401)),
        (
            lambda a: activations.erf_value(a, activations.saturation(a)),
            lambda a: mpmath.erf(a / mpmath.sqrt(2)),
            np.append(DRIVES, [0, np.inf, -np.inf]),
        ),
    ],
    ids=["exp2m1", "log", "sine", "erf"],
)
def test_a_function_is_good_to_1e_15_of_its_value(ours, reference, points):
    np.testing.assert_allclose(jax.jit(ours)(points), exactly(reference, points), rtol=1e-15)


def test_the_slope_of_erf_is_its_derivative():
    slope = jax.jit(lambda a: activations.erf_slope(activations.saturation(a)))(DRIVES)
    expected = jax.jit(jax.vmap(jax.grad(activations.erf)))(DRIVES)
    np.testing.assert_allclose(slope, expected, rtol=0, atol=1e-15)
