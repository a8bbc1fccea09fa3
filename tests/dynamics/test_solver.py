import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import rows, scipy_flow

import jaxsing as js
from jaxsing.dynamics.rules import GradientRule, rate_of_each_weight
from jaxsing.landscape.surface import Surface
from jaxsing.singular.ties import no_ties

TEACHER = js.guo.teacher()
START = js.MLP([[0.9, -0.3], [-0.6, 1.1]], [1.4, -0.8])


@jax.jit
def fixed_steps(rates, step, times):
    weights = jnp.asarray(rows(START))
    surface = Surface(jnp.asarray(rows(TEACHER)))
    rule = GradientRule(surface, rate_of_each_weight(rates, weights), no_ties(weights))
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, rule: rule.velocity(y)),
        js.Rodas5P(),
        0.0,
        times[-1],
        step,
        weights,
        rule,
        saveat=diffrax.SaveAt(ts=times),
    ).ys


@pytest.mark.parametrize("rate", [(1.0, 1.0), (2.0, 0.5), (1.0, 0.0)])
def test_the_order_is_five(rate):
    truth = scipy_flow(START, TEACHER, [4.0], rate)[0]
    steps = np.array([1 / 4, 1 / 8, 1 / 16])
    errors = [
        abs(fixed_steps(np.array(rate), h, np.array([2.0, 4.0]))[1] - truth).max() for h in steps
    ]
    assert 4.8 < np.polyfit(np.log(steps), np.log(errors), 1)[0] < 5.8


def test_dense_output_has_order_four():
    steps, errors = np.array([1 / 8, 1 / 16, 1 / 32]), []
    for step in steps:
        times = np.array([0.4 * step, step])
        truth = scipy_flow(START, TEACHER, times)[0]
        errors.append(abs(fixed_steps(np.ones(2), step, times)[0] - truth).max())
    # Within one step, the error of a method of order 4 falls as the fifth power.
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] > 4.6
