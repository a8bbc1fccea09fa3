import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
from reference import network, rows, velocity

import jaxsing as js
from jaxsing.basins.boundaries import bisect as module

ORTHONORMAL = js.MLP(np.eye(2), [1.0, 1.0])


def pixel(w1, w2):
    return js.MLP(js.guo.table_1_start().inner, [w1, w2])


def scipy_limit(start, teacher):
    target = rows(teacher)
    solution = scipy.integrate.solve_ivp(
        lambda t, y: velocity(y.reshape(start.shape), target).ravel(),
        (0, 1e6),
        start.ravel(),
        "LSODA",
        rtol=1e-10,
        atol=1e-12,
    )
    return solution.y[:, -1].reshape(start.shape)


@pytest.fixture(scope="module")
def boundary(teacher):
    return js.bisect(pixel(-1.0, -0.2), pixel(0.5, -0.2), teacher)


def test_scipy_agrees_on_the_crossing_and_on_the_branches(boundary, teacher):
    assert boundary.status == "saddle"
    assert np.abs(np.diff(rows(boundary.bracket), axis=0)).max() < 1e-14
    assert boundary.start.outer[0] == pytest.approx(-1.0 + 1.5 * boundary.position)
    saddle, across = boundary.saddle, np.array([[0, 0, 1e-6], [0, 0, 0]])
    for sign, side in zip([-1, 1], boundary.sides, strict=True):
        beside = rows(boundary.start) + sign * across
        branch = rows(saddle.student) + sign * 1e-3 * rows(saddle.direction)
        for start in (beside, branch):
            limit = scipy_limit(start, teacher)[:, :-1]
            np.testing.assert_allclose(limit, boundary.attractors.inner[side], atol=1e-5)


def test_the_saddle_is_a_root_with_the_spectrum_of_finite_differences(boundary, teacher):
    saddle = boundary.saddle

    def field(vector):
        return velocity(vector.reshape(2, 3), rows(teacher)).ravel()

    point = rows(saddle.student).ravel()
    assert np.abs(field(point)).max() < 1e-14
    hessian = np.array([field(point - step) - field(point + step) for step in 1e-5 * np.eye(6)])
    spectrum = np.linalg.eigvalsh(hessian / 2e-5)
    np.testing.assert_allclose(saddle.spectrum, spectrum, atol=1e-9)
    assert (saddle.unstable, saddle.flat) == (
        (spectrum < -1e-9).sum(),
        (abs(spectrum) < 1e-9).sum(),
    )
    assert saddle.loss == pytest.approx(4.02355365e-4, rel=1e-8)


def test_a_third_basin_is_reported(boundary, teacher):
    assert boundary.third_basin
    assert f"with second in {boundary.ends[1]}" in repr(boundary)
    past = pixel(float(boundary.start.outer[0]) + 1e-3, -0.2)
    again = js.bisect(pixel(-1.0, -0.2), past, teacher, max_rounds=0)
    assert not again.third_basin
    assert (again.status, again.saddle) == ("undecided", None)
    np.testing.assert_allclose(rows(again.start), rows(boundary.start), atol=1e-8)


def test_swapped_units_meet_halfway_on_the_plateau_of_saad_and_solla():
    inner = np.array([[0.6, 0.1], [0.2, 0.3]])
    first, second = js.MLP(inner, [1.0, 1.0]), js.MLP(inner[::-1], [1.0, 1.0])
    found = js.bisect(first, second, ORTHONORMAL, rate=(1, 0))
    assert found.status == "saddle"
    assert found.position == pytest.approx(0.5, abs=1e-9)
    saddle = found.saddle
    np.testing.assert_allclose(saddle.student.inner, np.full((2, 2), 6**-0.5), atol=1e-9)
    assert saddle.loss == pytest.approx(2 / 6 - 4 / np.pi * np.arcsin(1 / 4))
    # The error averages to zero at each J·x, so a split along J costs nothing to second order.
    assert (len(saddle.spectrum), saddle.unstable, saddle.flat) == (4, 1, 1)
    np.testing.assert_allclose(rows(saddle.direction), [[-0.5, 0.5, 0], [0.5, -0.5, 0]], atol=1e-9)
    assert saddle.singularity == js.Singularity.OVERLAP


def test_a_slow_ridge_is_followed_to_the_singular_line(teacher):
    first = network([[0.511, -0.251, 0.229], [0.179, -0.091, 0.856]])
    shift = np.array([[0.01, 0.02, 0], [0, 0, 0]])
    found = js.bisect(network(rows(first) - shift), network(rows(first) + shift), teacher)
    assert (found.status, found.saddle.singularity) == ("saddle", js.Singularity.OVERLAP)
    best = scipy.optimize.root(
        lambda unit: velocity(unit[None], rows(teacher))[0], [0.34, -0.17, 0.8], tol=1e-13
    ).x
    np.testing.assert_allclose(found.saddle.student.inner, [best[:2], best[:2]], atol=1e-6)
    assert float(found.saddle.student.outer.sum()) == pytest.approx(best[2], abs=1e-6)


def test_a_saddle_whose_branches_go_elsewhere_is_not_claimed(boundary, teacher, monkeypatch):
    elsewhere = rows(boundary.saddle.student) * [[-1], [-1]]
    monkeypatch.setattr(module, "track", lambda *_: iter([elsewhere] * 5))
    found = js.bisect(pixel(-1.0, -0.2), pixel(0.5, -0.2), teacher)
    assert found.status == "unverified"
    assert set(found.saddle.branches) != set(found.sides)


@pytest.mark.parametrize(("path", "status"), [([], "lost"), ([np.full((2, 3), 99.0)], "diverging")])
def test_a_boundary_that_ends_nowhere_has_no_saddle(teacher, monkeypatch, path, status):
    monkeypatch.setattr(module, "track", lambda *_: iter(path))
    found = js.bisect(pixel(-1.0, -0.2), pixel(0.5, -0.2), teacher, tol=1e-6)
    assert (found.status, found.saddle) == (status, None)


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (pixel(-1.0, -0.21), {}, "same attractor"),
        (pixel(np.nan, 0.0), {}, "second must reach an attractor, but it ends as FAILED"),
        (pixel(0.0, 0.0), {"max_steps": 3}, "first .* UNDECIDED"),
        (pixel(0.5, -0.2), {"rate": (1, 0)}, "layer that rate freezes"),
        (pixel(0.5, -0.2), {"t_end": 10}, "no t_end"),
        (pixel(0.5, -0.2), {"tol": 1e-3}, "tol must be at most"),
        (js.MLP([[1.0, 0.0]], [1.0]), {}, "same width"),
        (js.random_starts(2, 2, 2), {}, "second must be one network"),
    ],
)
def test_what_cannot_work_is_refused(teacher, second, options, message):
    with pytest.raises(ValueError, match=message):
        js.bisect(pixel(-1.0, -0.2), second, teacher, **options)
