import numpy as np
import pytest
import scipy.integrate
from reference import network

import jaxsing as js


@pytest.fixture(scope="module")
def mirrored():
    return js.singular_line(network([[1.2, 0.1, 0.5], [1.2, -0.1, 0.5]]), network([[1.2, 0, 1]]))


@pytest.fixture(scope="module")
def papers(teacher):
    return js.singular_line(teacher, network([[0.34, -0.17, 0.8]]))


@pytest.mark.parametrize(
    ("z", "growth", "slope"),
    [
        # The full flow by SciPy, the corrected law and the paper's.
        (0.3, [4.964e-4, 4.963e-4, 5.410e-4], [-1.510, -1.517, -1.963]),
        (0.5, [3.568e-4, 3.567e-4, 4.459e-4], [-0.748, -0.750, -0.923]),
        (1.5, [-2.284e-4, -2.286e-4, -7.431e-4], [0.418, 0.417, 0.317]),
        (3.0, [-4.743e-4, -4.756e-4, -4.756e-3], [1.222, 1.333, 0.444]),
    ],
)
def test_the_corrected_law_holds_for_a_mirrored_teacher(mirrored, z, growth, slope):
    assert mirrored.eigenvalues[0] == pytest.approx(2.97233e-4, rel=2e-6)
    t_end = 0.48 / mirrored.eigenvalues[0]
    ours, paper = (
        js.reduced_flow(mirrored, z, 1e-3, t_end),
        js.reduced_flow(mirrored, z, 1e-3, t_end, law="paper"),
    )
    np.testing.assert_allclose(ours.dh_dz.window, [t_end * 0.4 / 0.48, t_end], rtol=0.01)
    rates = [ours.growth_rate.full, ours.growth_rate.reduced, paper.growth_rate.reduced]
    np.testing.assert_allclose(rates, growth, rtol=2e-4)
    slopes = [ours.dh_dz.full, ours.dh_dz.reduced, paper.dh_dz.reduced]
    np.testing.assert_allclose(slopes, slope, atol=6e-4)
    assert (ours.holds, paper.growth_rate.holds, paper.dh_dz.holds) == (True, False, False)


@pytest.mark.parametrize("z", [0.3, 0.5, 1.5, 3.0])
def test_on_the_papers_teacher_only_the_growth_rate_holds(papers, z):
    ours, paper = js.reduced_flow(papers, z), js.reduced_flow(papers, z, law="paper")
    assert ours.growth_rate.error < 0.02
    assert (ours.growth_rate.holds, ours.dh_dz.holds, paper.dh_dz.holds) == (True, False, False)
    assert not ours.holds
    assert "growth rate holds" in repr(ours)
    assert "dh/dz fails" in repr(ours)


def test_a_small_h_is_not_enough_without_the_mirror():
    line = js.singular_line(network([[1.1, 0, 0.5], [1.3, 0, 0.5]]), network([[1.2, 0, 1]]))
    result = js.reduced_flow(line, 3.0, t_end=0.48 / line.eigenvalues[0])
    np.testing.assert_allclose(result.dh_dz[:2], [-0.188, 1.326], atol=1e-3)
    assert (result.growth_rate.holds, result.dh_dz.holds) == (True, False)


@pytest.mark.parametrize("law", ["corrected", "paper"])
@pytest.mark.parametrize("z", [-0.5, 1.1])
def test_the_path_solves_the_equations_and_keeps_to_its_curve(papers, law, z):
    def field(_, state):
        u, z = state[:-1], state[-1]
        pull, form = papers.H @ u, u @ papers.H @ u / papers.w**2
        if law == "paper":
            return [*2 * (1 - z**2) * pull, -z * (1 - z**2) * form - 2 * z * (z**2 + 1) * form]
        return [*2 * (1 - z**2) / (1 + z**2) * pull, -4 * z / (1 + z**2) * form]

    result = js.reduced_flow(papers, z, [0.1, 0.2], 600, law=law)
    expected = scipy.integrate.solve_ivp(
        field, (0, 600), [0.1, 0.2, z], "DOP853", result.t, rtol=1e-12, atol=1e-14
    )
    np.testing.assert_allclose(np.vstack([result.u.T, result.z]), expected.y, rtol=1e-8)
    assert abs(result.z[-1] - z) > 0.1
    np.testing.assert_allclose(result.curve(result.z), result.h, rtol=1e-8)


def test_no_verdict_rests_on_integration_error(mirrored):
    result = js.reduced_flow(mirrored, 0.5, 1e-7)
    assert (result.growth_rate.holds, result.dh_dz.holds, result.holds) == (True, None, False)
    assert "dh/dz too small to measure" in repr(result)


@pytest.mark.parametrize("law", ["corrected", "paper"])
@pytest.mark.parametrize("z", [0.5, 1.5])
def test_a_run_that_leaves_the_line_does_not_hold(papers, law, z):
    result = js.reduced_flow(papers, z, t_end=1e30, law=law)
    assert (result.growth_rate.holds, result.dh_dz.holds) == (False, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"u": 0}, "u must not be 0"),
        ({"z": [0.1, 0.2]}, "one start"),
        ({"z": 1e200}, "must be at most"),
        ({"t_end": 0}, "above 0"),
        ({"law": "eq53"}, "law must be one of"),
    ],
)
def test_bad_arguments(papers, arguments, message):
    with pytest.raises(ValueError, match=message):
        js.reduced_flow(papers, **{"z": 0.5} | arguments)
