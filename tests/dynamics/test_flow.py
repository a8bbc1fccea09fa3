import diffrax
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import network, rows, scipy_flow

import jaxsing as js
from jaxsing import Outcome, Singularity

TABLE_1, TABLE_2 = js.guo.table_1_start(), js.guo.table_2_start()


def test_table_1(teacher):
    run = js.flow(TABLE_1, teacher, t_end=6000)
    expected = [
        [0.2900664467, -0.1457023433, -0.1151793157],
        [-0.3309134310, 0.1667030450, -0.9129362944],
    ]
    np.testing.assert_allclose(rows(run.final), expected, atol=2e-8)
    assert run.loss[-1] == pytest.approx(4.0235586725e-4, rel=1e-9)
    assert (run.outcome, run.singularity) == (Outcome.PLATEAU, Singularity.OPPOSITE)
    assert run.hitting_time == np.inf
    assert np.linalg.norm(js.flatten(js.gradient(run.final, teacher))) == pytest.approx(
        1.25e-6, 5e-3
    )


def test_table_2(teacher):
    run = js.flow(TABLE_2, teacher, t_end=6000, target_loss=2e-4)
    expected = [
        [0.6672351995, 0.3946898071, 0.3198482283],
        [-0.1811070461, 0.4942734195, -0.5178674661],
    ]
    np.testing.assert_allclose(rows(run.final), expected, atol=2e-8)
    assert run.loss[-1] == pytest.approx(6.3255912986e-7, rel=1e-6)
    assert run.outcome == Outcome.MOVING
    assert run.hitting_time == pytest.approx(2586.420, abs=1e-3)
    before, after = run.at([1104.851, 1104.853]).outer[:, 0]  # z = 1 where w1 = 0.
    assert before < 0 < after


def test_table_1_is_a_saddle_that_the_run_leaves(teacher):
    run = js.flow(TABLE_1, teacher, t_end=1e7, target_loss=2e-4)
    least = np.linalg.eigvalsh(js.hessian(run.at([6000, 1e5]), teacher))[:, 0]
    np.testing.assert_allclose(least, [-8.725e-8, -4.31e-7], rtol=2e-3)
    assert run.hitting_time == pytest.approx(2_999_639, rel=1e-5)
    assert run.outcome == Outcome.SOLVED
    np.testing.assert_allclose(rows(run.final), [[-0.7, -0.4, -0.3], [-0.2, 0.5, -0.5]], atol=1e-9)


@pytest.mark.parametrize("rate", [(1, 1), (0.3, 2), (1, 0), (0, 1)])
def test_saved_and_asked_times_match_scipy(teacher, rate):
    run = js.flow(TABLE_2, teacher, t_end=50, rate=rate)
    truth = scipy_flow(TABLE_2, teacher, np.asarray(run.t), rate)
    np.testing.assert_allclose(rows(run.students), truth, atol=1e-7)
    times = [0.0, 17.3]
    np.testing.assert_allclose(
        rows(run.at(times)), scipy_flow(TABLE_2, teacher, times, rate), atol=1e-7
    )
    for layer, frozen in zip(["inner", "outer"], rate, strict=True):
        assert (getattr(run.final, layer) == getattr(TABLE_2, layer)).all() == (frozen == 0)


def test_saved_times_suit_a_logarithmic_axis(teacher):
    t = np.asarray(js.flow(TABLE_1, teacher, t_end=1e6).t)
    assert (t[0], t[-1]) == (0, 1e6)
    assert t[1] == pytest.approx(1e-2)
    np.testing.assert_allclose(t[2:] / t[1:-1], t[2] / t[1])


@given(st.integers(0, 2**31))
def test_the_loss_falls_and_symmetric_copies_move_alike(teacher, seed):
    start = js.random_starts(1, 2, 2, seed=seed)[0]
    run = js.flow(start, teacher, t_end=1e4)
    assert (np.diff(run.loss) <= 1e-13).all()
    copy = js.flow(network(rows(start)[::-1] * [[1], [-1]]), teacher, t_end=1e4)
    np.testing.assert_allclose(rows(copy.final), rows(run.final)[::-1] * [[1], [-1]], atol=1e-7)


@pytest.mark.parametrize(
    ("solver", "tol", "error"), [(diffrax.Kvaerno5(), 1e-8, 1e-6), (diffrax.Euler(), 1e-6, 1e-3)]
)
def test_other_solvers(teacher, solver, tol, error):
    run = js.flow(TABLE_2, teacher, t_end=50, solver=solver, tol=tol)
    np.testing.assert_allclose(rows(run.final), scipy_flow(TABLE_2, teacher, [50])[0], atol=error)


def test_no_time_at_all(teacher):
    run = js.flow(TABLE_1, teacher, t_end=0)
    np.testing.assert_array_equal(rows(run.final), rows(TABLE_1))
    np.testing.assert_allclose(run.loss, js.loss(TABLE_1, teacher))
    assert run.outcome == Outcome.MOVING


def test_a_run_that_stops_early_says_so(teacher):
    run = js.flow(TABLE_1, teacher, t_end=6000, max_steps=10)
    assert run.outcome == Outcome.UNDECIDED
    assert 0 < run.t_final < 6000
    np.testing.assert_array_equal(np.isnan(run.loss), run.t > run.t_final)
    with pytest.raises(ValueError, match="t must be at most"):
        run.at(6000)
    assert js.flow(js.MLP([[np.nan, 0], [1, 1]], [1, 1]), teacher, 10).outcome == Outcome.FAILED


def test_the_step_limit_allows_exactly_that_many(teacher):
    steps = int(js.flow(TABLE_1, teacher, 6000).steps)
    enough, short = (js.flow(TABLE_1, teacher, 6000, max_steps=n) for n in (steps, steps - 1))
    assert (enough.outcome, enough.t_final) == (Outcome.PLATEAU, 6000)
    assert (short.outcome, short.steps) == (Outcome.UNDECIDED, steps - 1)
    assert short.settings["max_steps"] == steps - 1
    np.testing.assert_allclose(rows(short.at(short.t_final)), rows(short.final), atol=1e-7)


def test_any_array_of_times_gives_what_each_time_does(teacher):
    run, times = js.flow(TABLE_2, teacher, 50), np.linspace(50, 0, 600).reshape(2, 300)
    networks = run.at(times)
    np.testing.assert_array_equal(rows(networks)[1, 17], rows(run.at(times[1, 17])))
    truth = scipy_flow(TABLE_2, teacher, times.ravel()[::-1])[::-1]
    np.testing.assert_allclose(rows(networks).reshape(truth.shape), truth, atol=1e-7)


def test_traced_code_can_ask_a_known_run_for_any_time(teacher):
    run = js.flow(TABLE_2, teacher, 50)
    np.testing.assert_allclose(jax.jit(lambda t: run.at(t).outer)(7.0), run.at(7.0).outer)
    np.testing.assert_array_equal(jax.jit(lambda: run.at(7.0).outer)(), run.at(7.0).outer)


def test_new_values_compile_nothing(teacher, caplog):
    def use(times, **options):
        run = js.flow(TABLE_2, teacher, 50, **options)
        return repr(run), run.at(times), run.final

    use(1.0)
    with jax.log_compiles():
        use(np.arange(7), max_steps=999, target_loss=1e-3, rate=(1, 0), tol=1e-6)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t_end": -1}, "t_end must be at least 0"),
        ({"t_end": np.inf}, "t_end must be finite"),
        ({"t_end": None}, "t_end must hold real numbers"),
        ({"t_end": [1, 2]}, "t_end must be a single number"),
        ({"tol": 0}, "tol must be at least"),
        ({"rate": -1}, "rate must be at least 0"),
        ({"rate": (0, 0)}, "rate must be above 0"),
        ({"rate": [1, 0]}, "rate must be"),
        ({"rule": "adam"}, "rule must be one of"),
        ({"rule": ["bpwa"]}, "rule must be one of"),
        ({"rule": "bpwa", "rate": (1, 0)}, "takes one rate"),
        ({"rule": "natural", "damping": 0}, "damping must be at least"),
        ({"damping": 1e-3}, "damping has no meaning"),
        ({"target_loss": 0}, "target_loss must be at least"),
        ({"max_steps": 1.5}, "max_steps must be a whole number"),
        ({"solver": "Tsit5"}, "solver must be a diffrax solver"),
        ({"student": js.random_starts(3, 2, 2)}, "use sweep"),
    ],
)
def test_bad_arguments_are_named(teacher, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        js.flow(**{"student": TABLE_1, "teacher": teacher, "t_end": 1, **arguments})
