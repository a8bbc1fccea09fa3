import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.linalg

import jaxsing as js

TEACHER, TABLE_1, TABLE_2 = js.guo.teacher(), js.guo.table_1_start(), js.guo.table_2_start()
TWINS = js.MLP([[0.3, 0.1], [0.3, 0.1]], [0.4, 0.4])
FINAL, HIT, LOSS = slice(0, 6), 6, 7
START, RATES, T_END, TARGET = slice(0, 6), slice(12, 14), 14, 15


def point(start, t_end, rates=(1.0, 1.0), target=2e-4):
    return np.array([*js.flatten(start), *js.flatten(TEACHER), *rates, t_end, target])


def results(x, tol=1e-8):
    start, teacher = js.unflatten(x[:6], like=TEACHER), js.unflatten(x[6:12], like=TEACHER)
    run = js.flow(start, teacher, x[T_END], rate=(x[12], x[13]), target_loss=x[TARGET], tol=tol)
    return jnp.append(js.flatten(run.final), jnp.array([run.hitting_time, run.loss[-1]]))


# Each of these compiles for several seconds, so every test goes through them.
reverse_of_two = jax.jit(jax.vmap(jax.jacrev(results)))
forward = jax.jit(jax.jacfwd(results))


def reverse(x):
    return np.asarray(reverse_of_two(np.stack([x, x]))[0])


def differences(x, rows, step=1e-5):
    steps = np.diag(step * np.where(np.arange(len(x)) >= T_END, x, 1))
    ends = [[results(x + sign * d, 1e-13)[rows] for d in steps] for sign in (1, -1)]
    return np.subtract(*ends).T / (2 * steps.sum(0))


def test_table_1_to_the_end_of_the_paper():
    x = point(TABLE_1, 6000)
    np.testing.assert_allclose(reverse(x)[FINAL], differences(x, FINAL), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(reverse(x)[LOSS], differences(x, LOSS), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(forward(x), reverse(x), rtol=1e-8, atol=1e-11)


def test_table_1_to_its_escape():
    x = point(TABLE_1, 1e7)
    slope, expected = reverse(x)[HIT], differences(x, HIT, 1e-6)
    np.testing.assert_allclose(slope[:T_END], expected[:T_END], rtol=1e-3)
    np.testing.assert_allclose(forward(x)[HIT], slope, rtol=1e-6)
    assert slope[RATES].sum() == pytest.approx(-2_999_639, rel=1e-3)  # T ∝ 1/η.
    assert slope[T_END] == 0


@pytest.mark.parametrize(("start", "t_end"), [(TABLE_2, 6000), (TWINS, 30)])
def test_every_argument_and_a_symmetric_start(start, t_end):
    x = point(start, t_end, (0.7, 1.3), target=2e-4 if start is TABLE_2 else 5e-3)
    expected = differences(x, slice(None))
    scale = np.abs(expected).max(1, keepdims=True)
    np.testing.assert_allclose(reverse(x) / scale, expected / scale, atol=1e-5)


@pytest.mark.parametrize("t_end", [0.0, 3.0, 300.0, 3e4])
def test_a_run_at_rest_has_a_sensitivity_that_is_not(t_end):
    expected = scipy.linalg.expm(-t_end * np.asarray(js.hessian(TEACHER, TEACHER)))
    slope = reverse(point(TEACHER, t_end))
    np.testing.assert_allclose(slope[FINAL, START], expected, atol=1e-6)
    assert not slope[HIT].any()  # It is below the target from the start.


def test_a_run_that_stays_on_a_saddle_has_a_sensitivity_that_grows():
    origin = js.MLP(np.zeros((2, 2)), np.zeros(2))
    expected = scipy.linalg.expm(-100 * np.asarray(js.hessian(origin, TEACHER)))
    error = reverse(point(origin, 100))[FINAL, START] - expected
    assert np.abs(error).max() < 1e-4 * expected.max()


def test_no_time_at_all_and_a_frozen_layer():
    velocity = -js.flatten(js.gradient(TABLE_2, TEACHER))
    np.testing.assert_allclose(reverse(point(TABLE_2, 0))[FINAL, T_END], velocity)
    x, thawed = point(TABLE_2, 5, (0, 1)), point(TABLE_2, 5, (1e-7, 1))
    expected = (results(thawed, 1e-13)[FINAL] - results(x, 1e-13)[FINAL]) / 1e-7
    np.testing.assert_allclose(reverse(x)[FINAL, 12], expected, atol=1e-6)


@pytest.mark.parametrize("other", [point(TABLE_1, 6000), point(TABLE_1, -1), np.full(16, np.nan)])
def test_a_target_that_is_never_reached_spoils_nothing_else(other):
    x = point(TABLE_2, 6000)
    good, bad = reverse_of_two(np.stack([x, other]))
    np.testing.assert_array_equal(good, reverse(x))
    assert np.isnan(bad[HIT, :T_END]).all()
    assert np.isfinite(bad[FINAL]).all() == (other[T_END] > 0)


def test_second_derivatives_are_refused():
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.hessian(lambda start: js.flow(start, TEACHER, 1.0).final.outer[0])(TABLE_1)


def test_optax_moves_table_1_until_it_escapes_a_hundred_times_sooner():
    x, optimiser = point(TABLE_1, 1e7), optax.adam(0.01)
    state = optimiser.init(x[START])
    for _ in range(30):
        if (time := results(x)[HIT]) < 29_996:
            break
        update, state = optimiser.update(reverse(x)[HIT, START] / time, state)
        x[START] += np.asarray(update)
    assert time < 29_996
    assert np.linalg.norm(x[START] - js.flatten(TABLE_1)) < 0.4
