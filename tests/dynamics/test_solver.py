import functools

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import rows, scipy_flow

import jaxsing as js
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.rules.base import rate_of_each_weight
from jaxsing.landscape.surface import ErfSurface
from jaxsing.singular.ties import no_ties

TEACHER = js.guo.teacher()
START = js.MLP([[0.9, -0.3], [-0.6, 1.1]], [1.4, -0.8])


DAMPING = 0.02


def make_rule(name, rates, weights, teacher=TEACHER):
    rate = rate_of_each_weight(rates, weights)
    surface, damping = ErfSurface(jnp.asarray(rows(teacher))), DAMPING * (name == "natural")
    return RULES[name](surface, rate, no_ties(weights), jnp.array(damping))


@functools.partial(jax.jit, static_argnums=0)
def fixed_steps(name, rates, step, times):
    weights = jnp.asarray(rows(START))
    rule = make_rule(name, rates, weights)
    path = diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, rule: rule.motion(y).velocity),
        js.Rodas5P(),
        0.0,
        times[-1],
        step,
        weights,
        rule,
        saveat=diffrax.SaveAt(ts=times),
    ).ys
    return jax.vmap(rule.complete)(path)


@pytest.mark.parametrize(
    ("rule", "rate", "end"),
    [
        ("gradient", (1.0, 1.0), 4.0),
        ("gradient", (2.0, 0.5), 4.0),
        ("gradient", (1.0, 0.0), 4.0),
        ("natural", (1.0, 1.0), 2.0),
        ("natural", (2.0, 0.5), 1.0),
        ("natural", (1.0, 0.0), 2.0),
        ("bpwa", (1.0, 1.0), 600.0),
    ],
)
def test_the_order_is_five(rule, rate, end):
    truth = scipy_flow(START, TEACHER, [end], rate, rule, DAMPING)[0]
    steps, times = end / np.array([16, 32, 64]), np.array([end / 2, end])
    errors = [abs(fixed_steps(rule, np.array(rate), h, times)[1] - truth).max() for h in steps]
    assert 4.8 < np.polyfit(np.log(steps), np.log(errors), 1)[0] < 5.8


def test_dense_output_has_order_four():
    steps, errors = np.array([1 / 8, 1 / 16, 1 / 32]), []
    for step in steps:
        times = np.array([0.4 * step, step])
        truth = scipy_flow(START, TEACHER, times)[0]
        errors.append(abs(fixed_steps("gradient", np.ones(2), step, times)[0] - truth).max())
    # Within one step, the error of a method of order 4 falls as the fifth power.
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] > 4.6


@pytest.mark.parametrize(
    ("name", "rate"), [("gradient", (2.0, 0.5)), ("natural", (2.0, 0.5)), ("bpwa", (2.0, 2.0))]
)
def test_each_jacobian_matches_autodiff(name, rate):
    teacher, student, direction = (js.random_starts(1, k, 4, seed=k)[0] for k in (2, 3, 3))
    shift, direction = jnp.array(3.0), np.cos(rows(direction))

    @jax.jit
    def round_trip(weights):
        rule = make_rule(name, jnp.array(rate), weights, teacher)
        moved = rule.independent(direction)
        _, change = jax.jvp(lambda point: rule.motion(point).velocity, (weights,), (moved,))
        return rule.linearise(weights, shift).solve(shift * moved - change), moved

    np.testing.assert_allclose(*round_trip(rows(student)), atol=1e-11)
