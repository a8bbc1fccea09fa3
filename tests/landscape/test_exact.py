import jax
import mpmath
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import network, rows

import jaxsing as js

EPS = np.finfo(float).eps
seeds = st.integers(0, 2**31)


def pair(seed, k=3, m=2, n=3):
    generator = np.random.default_rng(seed)
    return network(generator.normal(size=(k, n + 1))), network(generator.normal(size=(m, n + 1)))


def of_vector(function, like, teacher):
    return lambda vector: function(js.unflatten(vector, like=like), teacher)


def precise_loss(student, teacher):
    units = [(row[:-1], row[-1]) for row in student] + [(row[:-1], -row[-1]) for row in teacher]
    dot = mpmath.fdot
    return sum(
        c * d * mpmath.asin(dot(a, b) / mpmath.sqrt((1 + dot(a, a)) * (1 + dot(b, b)))) / mpmath.pi
        for a, c in units
        for b, d in units
    )


def precise(network):
    return np.vectorize(mpmath.mpf)(rows(network))


def test_the_tables_start_at_the_reference_losses(teacher):
    assert js.loss(js.guo.table_1_start(), teacher) == pytest.approx(2.347231940802e-2, rel=1e-12)
    assert js.loss(js.guo.table_2_start(), teacher) == pytest.approx(1.082774373341e-2, rel=1e-12)


def test_loss_gradient_and_hessian_match_quadrature_of_the_network(teacher):
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    x = np.stack(np.meshgrid(nodes, nodes), axis=-1)
    weights = np.outer(weights, weights) / (2 * np.pi)
    student = js.random_starts(1, 3, 2, seed=3)[0]
    vector = js.flatten(student)
    average = of_vector(lambda s, t: (weights * (s(x) - t(x)) ** 2).sum() / 2, student, teacher)
    assert js.loss(student, teacher) == pytest.approx(float(average(vector)), abs=1e-13)
    slope, curvature = jax.jit(lambda v: (jax.grad(average)(v), jax.hessian(average)(v)))(vector)
    np.testing.assert_allclose(js.flatten(js.gradient(student, teacher)), slope, atol=1e-12)
    np.testing.assert_allclose(js.hessian(student, teacher), curvature, atol=1e-11)


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 2, 3), (2, 5, 7)])
def test_derivatives_match_autodiff(shape):
    student, teacher = pair(0, *shape)
    loss, vector = of_vector(js.loss, student, teacher), js.flatten(student)
    slope, curvature = jax.jit(lambda v: (jax.grad(loss)(v), jax.hessian(loss)(v)))(vector)
    np.testing.assert_allclose(js.flatten(js.gradient(student, teacher)), slope, atol=1e-13)
    np.testing.assert_allclose(js.hessian(student, teacher), curvature, atol=1e-11)


@given(seeds)
def test_kernels_and_gradient_match_the_printed_equations(seed):
    student, teacher = pair(seed)
    t, j = np.asarray(teacher.inner[0]), np.asarray(student.inner[0])
    assert js.I1(t, j) == pytest.approx(reference.i1(t, j), abs=1e-14)
    np.testing.assert_allclose(js.I2(t, j), reference.i2(t, j), atol=1e-14)
    expected = -reference.velocity(rows(student), rows(teacher))
    np.testing.assert_allclose(rows(js.gradient(student, teacher)), expected, atol=1e-13)


@given(seeds)
def test_swaps_flips_and_rotations_change_nothing(seed):
    student, teacher = pair(seed)
    generator = np.random.default_rng(seed + 1)
    order, signs = generator.permutation(3), generator.choice([-1, 1], (3, 1))
    turn = np.eye(4)
    turn[:3, :3] = np.linalg.qr(generator.normal(size=(3, 3)))[0]
    moved = network((signs * rows(student))[order] @ turn), network(rows(teacher) @ turn)
    assert js.loss(*moved) == pytest.approx(float(js.loss(student, teacher)), abs=1e-13)
    expected = (signs * rows(js.gradient(student, teacher)))[order] @ turn
    np.testing.assert_allclose(rows(js.gradient(*moved)), expected, atol=1e-13)


@pytest.mark.parametrize("norm", [0, 1e-8, 1, 1e3, 1e6])
@pytest.mark.parametrize("gap", [0, 1e-12, 1e-6, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_singular_and_huge_weights_stay_finite_and_accurate(norm, gap, sign):
    student, teacher = map(rows, pair(1))
    for outer in (0.0, 1.0, 1e4):
        weights = student.copy()
        weights[1] = sign * weights[0] * [1, 1, 1, -1] + gap * weights[1]
        weights *= [norm, norm, norm, outer]
        target = np.vstack([[*weights[0, :-1], 0.7], teacher[1]])
        pair_ = network(weights), network(target)
        assert np.isfinite(js.hessian(*pair_)).all()
        assert np.isfinite(js.flatten(js.gradient(*pair_))).all()
        bound = 10 * EPS * (abs(weights[:, -1]).sum() + abs(target[:, -1]).sum()) ** 2
        with mpmath.workdps(60):
            assert abs(float(js.loss(*pair_)) - precise_loss(*map(precise, pair_))) <= bound


def test_a_saturated_unit_keeps_its_tiny_radial_gradient():
    student, teacher = js.MLP([[1e6]], [1.0]), js.MLP([[0.5]], [0.3])
    with mpmath.workdps(60):
        expected = mpmath.diff(lambda j: precise_loss(np.array([[j, 1]]), precise(teacher)), 1e6)
    assert js.gradient(student, teacher).inner[0, 0] == pytest.approx(float(expected), 1e-9, abs=0)


@given(seeds)
def test_the_loss_is_never_negative(seed):
    teacher = pair(seed)[1]
    assert 0 <= js.loss(network(-rows(teacher)[::-1]), teacher) < 1e-14


def test_batches_and_vmap_agree_with_single_networks(teacher):
    batch = js.grid(teacher, w1=[0.1, 0.2], J2_1=[-1, 0, 1])
    assert js.hessian(batch, teacher).shape == (2, 3, 6, 6)
    np.testing.assert_allclose(js.hessian(batch, teacher)[1, 2], js.hessian(batch[1, 2], teacher))
    mapped = jax.jit(jax.vmap(js.gradient, (0, None)))(batch[1], teacher)
    np.testing.assert_allclose(rows(mapped)[2], rows(js.gradient(batch[1, 2], teacher)))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (js.MLP([[1, 2, 3]], [1]), "same number of inputs"),
        (js.MLP([[1, np.nan]], [1]), "teacher.inner must be finite"),
        (js.MLP([[1, 2]], [np.inf]), "teacher.outer must be finite"),
        (js.MLP([[1, 2]], [1], inner_bias=[np.nan]), "teacher.inner_bias must be finite"),
        (js.MLP([[1, 2]], [[1, 2]]), "outputs of one shape"),
        (js.MLP([[[1, 2]]], [[1]]), "teacher must be one network"),
    ],
)
def test_bad_teachers_are_refused(teacher, other, message):
    with pytest.raises(ValueError, match=message):
        js.loss(teacher, other)


def test_fisher_matches_quadrature_of_the_network():
    students = js.random_starts(2, 3, 2, seed=3)
    expected = [reference.fisher(student) for student in rows(students)]
    np.testing.assert_allclose(js.fisher(students), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("second", "rank"),
    [([0.5, 0.4, 0.9], 6), ([0.3, -0.1, 0.9], 3), ([-0.3, 0.1, 0.9], 3), ([0.5, 0.4, 0.0], 4)],
)
def test_fisher_loses_rank_on_the_singular_set(second, rank):
    assert np.linalg.matrix_rank(js.fisher(network([[0.3, -0.1, 0.2], second]))) == rank
