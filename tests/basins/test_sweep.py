import diffrax
import jax
import numpy as np
import pytest
from reference import network, rows, scipy_flow

import jaxsing as js
from jaxsing import Outcome
from jaxsing.basins import plan
from jaxsing.basins.result import PER_START
from jaxsing.landscape import hardware


def assert_same(first, second, index=slice(None)):
    np.testing.assert_array_equal(rows(first.final), rows(second.final)[index])
    for name in PER_START.keys() - {"attractor"}:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name)[index])


@pytest.mark.parametrize("solver", [None, diffrax.Tsit5()])
def test_vmapped_flow_matches_sweep(teacher, solver):
    starts = js.random_starts(2000, 2, 2, seed=2)
    options = {"t_end": 6000, "tol": 1e-9, "target_loss": 2e-4}
    runs = jax.vmap(lambda start: js.flow(start, teacher, solver=solver, points=2, **options))(
        starts
    )
    basins = js.sweep(starts, teacher, **options)
    errors = abs(rows(runs.final) - rows(basins.final)).max((1, 2))
    assert np.median(errors) < 1e-8
    assert errors.max() < 1e-5
    np.testing.assert_allclose(runs.hitting_time, basins.hitting_time, rtol=1e-4)
    np.testing.assert_array_equal(runs.outcome, basins.outcome)
    np.testing.assert_array_equal(rows(runs[7].final), rows(runs.final)[7])
    np.testing.assert_array_equal(runs.singularity, basins.singularity)


@pytest.mark.parametrize(("units", "teacher_units", "inputs"), [(2, 2, 2), (3, 7, 6), (4, 1, 28)])
def test_matches_scipy_in_each_layout(units, teacher_units, inputs):
    teacher = js.random_starts(1, teacher_units, inputs, seed=9)[0]
    starts = js.random_starts(70, units, inputs)
    basins = js.sweep(starts, teacher, 20, tol=1e-9)
    for index in (0, 69):
        truth = scipy_flow(starts[index], teacher, [20])[0]
        np.testing.assert_allclose(rows(basins.final[index]), truth, atol=1e-7)
    np.testing.assert_allclose(basins.loss, js.loss(basins.final, teacher), atol=1e-14)


def test_a_diffrax_solver_gives_the_same_answers(teacher):
    starts = js.random_starts(100, 2, 2)
    ours, theirs = (js.sweep(starts, teacher, 6000, solver=s) for s in (None, diffrax.Tsit5()))
    assert theirs.steps.min() > 3 * ours.steps.mean()
    np.testing.assert_allclose(rows(theirs.final), rows(ours.final), atol=1e-4)
    np.testing.assert_allclose(theirs.hitting_time, ours.hitting_time, rtol=1e-3)
    fate = js.sweep(
        js.guo.table_2_start(), teacher, solver=diffrax.Tsit5(), target_loss=2e-4, tol=1e-8
    )
    assert fate.outcome == Outcome.SOLVED
    assert js.sweep(fate.starts, teacher, 1e5, solver=diffrax.Tsit5()).outcome == Outcome.SOLVED
    assert fate.hitting_time == pytest.approx(2586.420, abs=1e-2)


def test_a_start_does_not_depend_on_its_neighbours(teacher):
    weights = rows(js.random_starts(9000, 2, 2))
    whole = js.sweep(network(weights), teacher)
    order = np.random.default_rng(0).permutation(9000)
    shuffled = js.sweep(network(weights[order]), teacher)
    assert_same(shuffled, whole, order)
    np.testing.assert_array_equal(shuffled.attractor, whole.attractor[order])
    assert_same(js.sweep(network(weights[17]), teacher), whole, 17)


def test_bad_and_symmetric_starts_change_no_other(teacher):
    weights = rows(js.random_starts(200, 2, 2))
    clean = js.sweep(network(weights[4:]), teacher)
    weights[0, 0, 0], weights[1, 1, 2], weights[2] = np.nan, np.inf, weights[2] * 1e200
    weights[3, 0] = weights[3, 1]
    mixed = js.sweep(network(weights), teacher)
    assert mixed.outcome[:3].tolist() == [Outcome.FAILED] * 3
    assert mixed.attractor[:3].tolist() == [-1] * 3
    assert_same(clean, mixed, slice(4, None))


@pytest.mark.parametrize("solver", [None, diffrax.Tsit5()])
@pytest.mark.parametrize("t_end", [6000, None])
def test_the_step_limit_is_reported(teacher, t_end, solver):
    basins = js.sweep(js.random_starts(100, 2, 2), teacher, t_end, max_steps=7, solver=solver)
    assert (basins.outcome == Outcome.UNDECIDED).all()
    assert (basins.steps == 7).all()
    assert (basins.t < 6000).all()


def test_rates_broadcast_and_rescale_time(teacher):
    rates = np.array([[0.01], [1], [50]])
    basins = js.sweep(js.random_starts(20, 2, 2), teacher, rate=rates, tol=1e-8)
    assert basins.final.inner.shape == (3, 20, 2, 2)
    np.testing.assert_allclose(
        basins.hitting_time * rates, basins.hitting_time[[1, 1, 1]], rtol=1e-4
    )


def test_the_default_target_and_a_start_that_is_already_there(teacher):
    basins = js.sweep(teacher, teacher)
    mean_square = 2 * float(js.loss(js.MLP([[0, 0]], [0]), teacher))
    assert basins.settings["target_loss"] == pytest.approx(1e-6 * mean_square, rel=1e-12, abs=0)
    assert (basins.outcome, basins.hitting_time, basins.t) == (Outcome.SOLVED, 0, 0)


def test_new_values_compile_nothing(teacher, caplog):
    js.sweep(js.random_starts(10, 2, 2), teacher, 1)
    js.sweep(js.random_starts(10, 2, 2), teacher, 1, target_loss=1e-3)
    other = js.MLP([[1.0, 0.2], [0.1, -0.9]], [0.4, 0.7])
    with jax.log_compiles():
        js.sweep(js.random_starts(5001, 2, 2), other, None, tol=1e-7, max_steps=999)
        js.sweep(js.random_starts(3, 2, 2), other, 77, rate=np.arange(1, 4), target_loss=1e-5)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


@pytest.mark.parametrize("t_end", [300, None])
def test_each_teacher_of_a_batch_teaches_as_it_would_alone(teacher, t_end):
    teachers = network(np.stack([rows(teacher), 0.1 * rows(teacher), rows(teacher)]))
    starts = js.random_starts(150, 2, 2)
    together = js.sweep(starts, teachers[:, None], t_end, tol=1e-8)
    assert (together.shape, together.settings["target_loss"]) == ((3, 150), None)
    for index in range(3):
        alone = js.sweep(starts, teachers[index], t_end, tol=1e-8)
        np.testing.assert_array_equal(together.outcome[index], alone.outcome)
        np.testing.assert_allclose(together.hitting_time[index], alone.hitting_time, rtol=1e-4)
        own = np.flatnonzero(together.attractors.teacher == index)
        np.testing.assert_allclose(together.attractors.loss[own], alone.attractors.loss, rtol=1e-5)
        np.testing.assert_array_equal(
            together.attractor[index], np.append(own, -1)[alone.attractor]
        )


def test_progress_counts_every_start(teacher):
    counts = []
    js.sweep(js.random_starts(9001, 2, 2), teacher, 1, progress=counts.append)
    assert sum(counts) == 9001


def test_the_layout_for_a_gpu_gives_the_same_answers(teacher, monkeypatch):
    starts = js.random_starts(300, 2, 2)
    expected = js.sweep(starts, teacher)
    monkeypatch.setattr(hardware, "_is_cpu", lambda device: False)
    monkeypatch.setattr(plan, "_GPU_LANES", 32)
    basins = js.sweep(starts, teacher)
    np.testing.assert_array_equal(basins.attractor, expected.attractor)
    np.testing.assert_allclose(basins.hitting_time, expected.hitting_time, rtol=1e-4)


def test_a_sweep_too_big_for_memory_is_refused_with_its_size(teacher):
    starts = js.random_starts(10**6, 2, 2)[:, None]
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 starts would need 86,00\d\.\d GB"):
        js.sweep(starts, teacher, rate=np.ones(10**6))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"students": js.MLP(np.zeros((0, 2, 2)), np.zeros((0, 2)))}, "students is empty"),
        ({"students": js.random_starts(3, 2, 5)}, "students and teacher must have the same"),
        ({"students": np.zeros((3, 6))}, "students must be a jaxsing.MLP"),
        ({"t_end": -5}, "t_end must be at least 0"),
        ({"rate": [1, 2]}, "rate has shape"),
        ({"max_steps": 0}, "max_steps must be at least 1"),
        ({"solver": diffrax.KenCarp4()}, "solver must take a single ODE term"),
    ],
)
def test_bad_arguments_are_named(teacher, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        js.sweep(**{"students": js.random_starts(3, 2, 2), "teacher": teacher, **arguments})
