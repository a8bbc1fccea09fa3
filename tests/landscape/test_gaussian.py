import functools
import math

import direct
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad

import jaxsing as js
from jaxsing.landscape.base import ROUNDING
from jaxsing.landscape.gaussian import GaussianSurface, fisher
from jaxsing.landscape.hardware import host
from jaxsing.landscape.lanes import single_kernel
from jaxsing.network.activations import ACTIVATIONS, DEFINITIONS
from jaxsing.network.activations.definition import ClosedForm, Definition
from jaxsing.network.form import Form

ERROR = 1e-11
quickly = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
EVERY = pytest.mark.parametrize("activation", [*ACTIVATIONS, jnp.arctan])
BOTH = pytest.mark.parametrize("biased", [False, True])


def expand(form, rows, teacher_form, teacher, covariance=None):
    return jax.device_get(compiled_expand(form, rows, teacher_form, teacher, covariance))


@functools.partial(quickly, static_argnums=(0, 2))
def compiled_expand(form, rows, teacher_form, teacher, covariance):
    surface = GaussianSurface(form, teacher_form, teacher, covariance)
    return *surface.expand(rows), surface.rounding(rows)


def unit(norm, angle, bias, biased, outer=1.0):
    return np.array([[norm * math.cos(angle), norm * math.sin(angle), *[bias] * biased, outer]])


def draw(form, units, seed):
    rows = np.random.default_rng(seed).normal(size=form.shape(units, 2))
    return rows * form.exists(rows)


@EVERY
@BOTH
def test_every_activation_agrees_with_direct_integration_at_every_norm(activation, biased):
    form = Form(activation, biased)
    for norm, bias, other_norm, angle, other_bias, step in [
        (1e-3, 0.4, 1.5, math.pi, -0.3, 1 / 18),
        (2.0, -0.7, 0.6, 2.0, 12.0, 1 / 18),
        (1e3, 1500.0, 1e3, 1e-3, 1499.0, 1 / 40),
    ]:
        rows, teacher = (
            unit(norm, 0, bias, biased),
            unit(other_norm, angle, other_bias, biased, 0.7),
        )
        *found, rounding = expand(form, rows, form, teacher)
        expected = direct.expansion(form, rows, form, teacher, step=step)
        for value, truth in zip(found, expected, strict=False):
            size = max(rounding / ROUNDING / max(norm, 1) ** (np.ndim(value) > 0), abs(truth).max())
            np.testing.assert_allclose(value, truth, rtol=0, atol=ERROR * size)


@EVERY
@BOTH
def test_the_teacher_and_its_copies_have_no_loss_and_no_gradient(activation, biased):
    form = Form(activation, biased)
    for norm in (0.0, 0.1, 3.0, 1e5):
        teacher = unit(norm, 0.6, -0.8 * norm, biased)
        copy = -teacher if form.flips else teacher.copy()
        if form.rescales:
            copy *= np.where(form.is_outer(copy), 1 / 3.7, 3.7)
        loss, gradient, hessian, rounding = expand(form, copy, form, teacher)
        assert 0 <= loss <= rounding <= 1e-13 * (1 + norm) ** 2
        assert abs(gradient).max() <= 1e-14 * (1 + norm) ** 2
        assert np.linalg.eigvalsh(hessian)[0] >= -1e-13 * (1 + abs(hessian).max())


@pytest.mark.parametrize("activation", ["tanh", "softplus", "relu", jnp.arctan])
@pytest.mark.parametrize(("norm", "other_norm"), [(0.2, 1e4), (30.0, -7.0), (1e6, 1e6)])
def test_parallel_units_agree_with_adaptive_integration(activation, norm, other_norm):
    form, value = Form(activation, True), lambda a: direct.DERIVATIVES[activation](a)[0]
    bias, other_bias = 2.5 * norm, -0.3 * other_norm

    def integrand(z):
        error = value(norm * z + bias) - value(other_norm * z + other_bias)
        return error**2 / 2 * direct.bell(z)

    around = np.outer([-1, 1], np.geomspace(1e-6, 3, 14)).ravel()
    cuts = np.concatenate([around - 2.5, around + 0.3, [-2.5, 0.3]])
    truth = quad(integrand, -10, 10, points=cuts, epsabs=0, epsrel=1e-12, limit=500)[0]
    rows, teacher = unit(norm, 0, bias, True), unit(other_norm, 0, other_bias, True)
    loss, _, _, rounding = expand(form, rows, form, teacher)
    assert abs(loss - truth) <= ERROR * rounding / ROUNDING


ROOT = np.array([[1.1, 0.3], [-0.5, 0.6]])
MIXED = [
    (Form("gelu", False, True, (2,)), Form("leaky_relu", False, False, (2,)), ROOT),
    (Form("relu", True, True), Form("relu", False, True), ROOT),
    (Form("erf"), Form("relu", True), np.array([[0.3, 0], [-0.2, 0]])),  # All units are parallel.
]


@pytest.mark.parametrize(("form", "teacher_form", "root"), MIXED)
def test_any_student_and_teacher_agree_with_direct_integration(form, teacher_form, root):
    rows, teacher = draw(form, 2, 0), draw(teacher_form, 1, 1)
    found = expand(form, rows, teacher_form, teacher, root @ root.T)[:3]
    expected = direct.expansion(form, rows, teacher_form, teacher, root, step=1 / 14)
    if form.output_shape:
        found += (quickly(functools.partial(fisher, form))(rows, root @ root.T),)
    for value, truth in zip(found, expected, strict=False):
        np.testing.assert_allclose(value, truth, rtol=0, atol=ERROR)


def test_lanes_in_a_single_kernel_agree_with_one_student_at_a_time():
    form, teacher_form, root = MIXED[1]
    students, teacher = [draw(form, 2, seed) for seed in range(64)], draw(teacher_form, 1, 1)

    def in_lanes(rows, teacher):
        return GaussianSurface(form, teacher_form, teacher, root @ root.T).slope(rows)

    compiled = jax.jit(single_kernel(in_lanes), compiler_options=host().compiler_options())
    loss, gradient = compiled(np.stack(students, -1), teacher[..., None])
    for lane, rows in enumerate(students):
        alone = expand(form, rows, teacher_form, teacher, root @ root.T)
        np.testing.assert_allclose(loss[lane], alone[0], rtol=0, atol=alone[3])
        np.testing.assert_allclose(gradient[..., lane], alone[1], rtol=0, atol=1e-13)


@pytest.mark.parametrize("form", [Form("relu"), Form("erf", True)])
def test_reverse_derivatives_are_right_at_parallel_and_zero_weights(form):
    def slope(rows, teacher, covariance):
        return GaussianSurface(form, form, teacher, covariance).slope(rows)

    @quickly
    def pulled_back(point, direction):
        (_, gradient), back = jax.vjp(slope, *point)
        return gradient, back((1.0, direction))

    teacher, direction, covariance = draw(form, 1, 1), draw(form, 2, 2), ROOT @ ROOT.T
    parallel, zero, generic = (draw(form, 2, 0) for _ in range(3))
    parallel[0], parallel[1], zero[0] = 2 * teacher[0], -teacher[0], 0
    for rows in (parallel, zero, generic):
        gradient, by = jax.device_get(pulled_back((rows, teacher, covariance), direction))
        hessian = expand(form, rows, form, teacher, covariance)[2]
        np.testing.assert_allclose(
            by[0].ravel(), gradient.ravel() + hessian @ direction.ravel(), atol=1e-11
        )
        assert all(np.isfinite(array).all() for array in by)

    def along(step):
        moved = teacher + step * draw(form, 1, 3), covariance + step * ROOT.T @ ROOT
        loss, gradient, *_ = expand(form, generic, form, *moved)
        return loss + (gradient * direction).sum()

    change = (by[1] * draw(form, 1, 3)).sum() + (by[2] * (ROOT.T @ ROOT)).sum()
    assert change == pytest.approx(float(along(1e-5) - along(-1e-5)) / 2e-5, rel=1e-7)


@BOTH
def test_a_relu_unit_with_zero_weights_is_dead(biased):
    form = Form("leaky_relu", biased)
    loss, gradient, hessian, _ = expand(form, unit(0, 0, 0, biased), form, unit(2, 1, 0, biased))
    assert loss == pytest.approx(1 + 0.01**2)
    assert not gradient.any()
    assert not hessian.any()


def test_quadrature_gives_nan_beyond_its_limit_and_closed_forms_have_none():
    for biased in (False, True):
        form = Form("tanh", biased)
        loss = expand(form, unit(1e9, 0, 0, biased), form, unit(1e9, 1, 0, biased))[0]
        assert np.isnan(loss) if biased else loss == pytest.approx(2 / math.pi)


def test_a_function_with_two_straight_halves_is_a_leaky_relu():
    # ⟨|u| |v|⟩ = (2/π) (sin θ + (π/2 − θ) cos θ) for unit vectors at the angle θ.
    student, teacher = (
        js.MLP(unit(1, t, 0, False)[:, :2], [1], activation=jnp.abs) for t in (0, 1)
    )
    overlap = 2 / math.pi * (math.sin(1) + (math.pi / 2 - 1) * math.cos(1))
    assert js.loss(student, teacher) == pytest.approx(1 - overlap, abs=1e-15)


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (jax.nn.elu, "elu.*kink.* near 0"),
        (lambda a: jnp.clip(a, 0, 100), "kink"),
        (jnp.sin, "sin.*too quick a turn"),
        (jnp.exp, "exp.*not finite"),
        (lambda a: a**4, "grows faster"),
    ],
)
def test_what_quadrature_cannot_take_is_refused_by_name(function, fault):
    with pytest.raises(ValueError, match=fault):
        js.loss(js.guo.teacher(), js.MLP([[1.0, 0]], [1.0], activation=function))


def test_a_closed_form_serves_where_quadrature_cannot(monkeypatch):
    def single(mean, variance):
        return jnp.cos(mean) * jnp.exp(-variance / 2)

    def pair(mean, other_mean, variance, other_variance, covariance):
        both = variance + other_variance
        apart = single(mean - other_mean, both - 2 * covariance)
        return (apart + single(mean + other_mean, both + 2 * covariance)) / 2

    monkeypatch.setitem(DEFINITIONS, "cos", Definition(jnp.cos, averages=ClosedForm(single, pair)))
    monkeypatch.setitem(ACTIVATIONS, "cos", jnp.cos)
    monkeypatch.setitem(direct.DERIVATIVES, "cos", lambda a: (np.cos(a), -np.sin(a), -np.cos(a)))
    form = Form("cos", True, True)
    rows, teacher = draw(form, 1, 0), draw(form, 1, 1)
    expected = direct.expansion(form, rows, form, teacher, step=1 / 14)
    for value, truth in zip(expand(form, rows, form, teacher)[:3], expected, strict=False):
        np.testing.assert_allclose(value, truth, rtol=0, atol=1e-13)
    with pytest.raises(ValueError, match="cos cannot be averaged"):
        js.loss(js.MLP([[1.0, 0]], [1.0], activation="cos"), js.guo.teacher())
