import jax
import numpy as np
import pytest
import scipy.special
from reference import network, rows

import jaxsing as js

ROUGH_BEST = network([[0.34, -0.17, 0.8]])


@pytest.fixture(scope="module")
def line(teacher):
    return js.singular_line(teacher, ROUGH_BEST)


@pytest.fixture(scope="module")
def wide_line():
    """Near the point of Şimşek et al. that copies one unit and averages the other two."""
    teacher = js.MLP(np.eye(3) + np.diag([0.02, -0.03], 1), [1, 1.02, 0.97])
    narrow = network([[1, 0, 0, 1], [0, -0.41, -0.41, -2]])
    return js.singular_line(teacher, narrow, unit=2, singularity="overlap")


@pytest.fixture(params=["line", "wide_line"])
def any_line(request):
    return request.getfixturevalue(request.param)


def test_the_papers_line(line):
    np.testing.assert_allclose([*line.v, line.w], [0.33596652, -0.16931469, 0.79981861], atol=6e-9)
    assert line.loss == pytest.approx(4.02355365e-4, rel=2e-9)
    np.testing.assert_allclose(line.eigenvalues, [1.84780e-3, -6.5429e-7], rtol=1e-5)
    assert line.stability == ("saddle", "saddle")
    assert "H has (0.001848, -6.543e-07); |z| < 1 saddle" in repr(line)


def test_it_settles_along_a_soft_valley(wide_line):
    # Undamped Newton steps lose their way from this start.
    assert np.linalg.eigvalsh(js.hessian(wide_line.narrow, wide_line.teacher))[0] > 0
    np.testing.assert_allclose([*wide_line.v, wide_line.w], [0, -0.41, -0.41, -2], atol=0.04)


def test_h_is_equation_52_by_quadrature(any_line):
    n = len(any_line.v)
    nodes, masses = np.polynomial.hermite_e.hermegauss(60)
    x = np.stack(np.meshgrid(*[nodes] * n), -1).reshape(-1, n)
    mass = np.prod(np.meshgrid(*[masses / masses.sum()] * n), axis=0).ravel()
    target, narrow = (
        scipy.special.erf(x @ weights[:, :-1].T / np.sqrt(2)) @ weights[:, -1]
        for weights in (rows(any_line.teacher), rows(any_line.narrow))
    )
    drive = x @ any_line.v
    bend = -drive * np.sqrt(2 / np.pi) * np.exp(-(drive**2) / 2)
    expected = any_line.w / 4 * (x.T * mass * (target - narrow) * bend) @ x
    np.testing.assert_allclose(any_line.H, expected, rtol=0, atol=1e-12)
    axes = any_line.directions
    np.testing.assert_allclose(axes.T * any_line.eigenvalues @ axes, expected, rtol=0, atol=1e-12)


def test_every_point_is_critical_with_the_spectrum_that_h_implies(any_line):
    z, n = np.array([-2.5, -1, 0.5, 3]), len(any_line.v)
    students, teacher = any_line.student(z), any_line.teacher
    np.testing.assert_allclose(rows(js.gradient(students, teacher)), 0, atol=1e-14)
    # In ξ the Hessian is the narrow student's, and −(1 − z²) H for u.
    own = np.asarray(js.hessian(any_line.narrow, teacher))
    first = (any_line.pair[0] - 1) * (n + 1)
    order = np.r_[first : first + n + 1, :first, first + n + 1 : len(own)]
    shared = np.r_[: n + 1, 2 * n + 2 : len(own) + n + 1]
    in_xi = np.zeros((len(z), len(own) + n + 1, len(own) + n + 1))
    in_xi[:, shared[:, None], shared] = own[np.ix_(order, order)]
    in_xi[:, n + 1 : 2 * n + 1, n + 1 : 2 * n + 1] = np.multiply.outer(z**2 - 1, any_line.H)
    jacobian = np.asarray(any_line.coordinates(z).T)
    expected = np.linalg.eigvalsh(jacobian.mT @ in_xi @ jacobian)
    np.testing.assert_allclose(any_line.spectrum(z), expected, rtol=0, atol=1e-13)


def test_the_two_singularities_differ_by_a_flip_of_the_first_unit(teacher, line):
    overlap = js.singular_line(teacher, ROUGH_BEST, singularity=js.Singularity.OVERLAP)
    np.testing.assert_array_equal(overlap.H, line.H)
    flipped = rows(line.student(0.3, [0.1, 0.2])) * [[-1], [1]]
    np.testing.assert_array_equal(rows(overlap.student(0.3, [0.1, 0.2])), flipped)


def test_equations_48_to_51_have_their_stated_remainders(any_line):
    def errors(size):
        exact = jax.device_get(any_line.coordinates(0.5, size).force(any_line.teacher))
        leading = any_line.force(0.5, size)
        return [np.linalg.norm(getattr(exact, name) - getattr(leading, name)) for name in "vwuz"]

    powers = np.log2(np.divide(errors(2e-3), errors(1e-3)))
    # A wrong or missing term would cost a whole power.
    assert (powers > np.array([2, 3, 2, 3]) - 0.2).all()


def test_equation_49_as_printed(line):
    assert line.force(0.5, 1e-3).w == pytest.approx(6.09e-9, rel=2e-3)
    assert line.force(0.5, 1e-3, law="paper").w == pytest.approx(1.08e-9, rel=4e-3)


@pytest.mark.parametrize(
    ("teacher", "narrow", "stability"),
    [
        ([[1.1, 0.5], [1.3, 0.5]], [[1.2, 1]], ("repels", "attracts")),
        ([[3, 1], [1, -0.4]], [[4, 0.7]], ("attracts", "repels")),
        # An input that the teacher ignores gives H an eigenvalue of exactly 0, on any axis.
        ([[0.66, 0.88, 0.5], [0.78, 1.04, 0.5]], [[0.72, 0.96, 1]], ("repels", "marginal")),
    ],
)
def test_stability_agrees_with_the_hessian(teacher, narrow, stability):
    line = js.singular_line(network(teacher), network(narrow))
    assert line.stability == stability
    n = len(line.v)
    for verdict, spectrum in zip(stability, line.spectrum([0.5, -2]), strict=True):
        assert (spectrum[0] < -1e-12) == (verdict == "repels")
        assert np.sum(np.abs(spectrum) < 1e-12) == n


def test_no_part_attracts_if_the_narrow_student_is_a_saddle():
    teacher = network([[1.1, 0.5], [1.3, 0.5]])
    twins = js.singular_line(teacher, network([[1.2, 1]])).student(0.0)
    line = js.singular_line(teacher, twins)
    assert line.eigenvalues[0] > 0
    assert line.stability == ("repels", "saddle")
    assert line.spectrum(2.0)[0] < -1e-6


def test_h_vanishes_when_the_narrow_student_is_exact():
    line = js.singular_line(
        network([[0.3, 0.2, 3], [-0.3, -0.2, 0.5]]), network([[0.3, 0.21, 2.4]])
    )
    np.testing.assert_allclose([*line.v, line.w], [0.3, 0.2, 2.5])
    assert (line.eigenvalues.tolist(), line.stability) == ([0, 0], ("marginal", "marginal"))
    with pytest.raises(ValueError, match="H vanishes"):
        js.reduced_flow(line, 0.5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_output_does_not_matter(teacher, line, scale):
    scaled = js.singular_line(
        *(network(rows(net) * [1, 1, scale]) for net in (teacher, ROUGH_BEST))
    )
    np.testing.assert_allclose(scaled.eigenvalues, scale**2 * line.eigenvalues, rtol=1e-7)
    assert scaled.stability == line.stability


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda line: js.singular_line(line.teacher, network([[1, 1, 1]])), "not within 10%"),
        (lambda line: js.singular_line(line.teacher, network([[0, 0, 0]])), "not within|no output"),
        (lambda line: js.singular_line(line.teacher, line.student(1.0)), "no output weight"),
        (lambda line: js.singular_line(line.teacher, ROUGH_BEST, unit=2), "from 1 to 1"),
        (lambda line: js.singular_line(line.teacher, network([[1, 1]])), "number of inputs"),
        (lambda line: js.singular_line(line.teacher, 0), "narrow must be at least 1"),
        (lambda line: line.student(0.5, [1, 2, 3]), "u must have shape"),
        (lambda line: line.student(None), "z must hold real numbers"),
        (lambda line: line.curve(0.5, "exact"), "law must be one of"),
        (lambda line: line.curve(0.5, through=(0, 1)), "z = 0"),
    ],
)
def test_bad_arguments(line, call, message):
    with pytest.raises(ValueError, match=message):
        call(line)
