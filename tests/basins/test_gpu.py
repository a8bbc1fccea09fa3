"""These run only where JAX sees a GPU."""

import jax
import numpy as np
import pytest
from reference import network, rows, scipy_flow

import jaxsing as js
from jaxsing import Outcome
from jaxsing.basins import batch
from jaxsing.basins.result import PER_START

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX sees no GPU")


def on_cpu(*arguments, **options):
    with jax.default_device(jax.devices("cpu")[0]):
        return js.sweep(*arguments, **options)


def assert_same(first, second, index=slice(None)):
    np.testing.assert_array_equal(rows(first.final), rows(second.final)[index])
    for name in PER_START.keys() - {"attractor"}:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name)[index])


@pytest.mark.parametrize("rule", ["gradient", "natural", "bpwa"])
def test_each_rule_gives_the_answers_of_the_cpu(teacher, rule):
    starts, t_end = js.random_starts(500, 2, 2), 5 if rule == "natural" else 300
    ours, theirs = (run(starts, teacher, t_end, rule=rule, tol=1e-9) for run in (js.sweep, on_cpu))
    errors = abs(rows(ours.final) - rows(theirs.final)).max((1, 2))
    assert np.median(errors) < 1e-9
    assert np.percentile(errors, 95) < 1e-5
    assert (ours.outcome == theirs.outcome).mean() > 0.99


def test_fates_are_those_of_the_cpu(teacher):
    values = np.linspace(-1.5, 1.5, 41)
    starts = js.grid(js.guo.table_1_start(), w1=values, w2=values)
    ours, theirs = (run(starts, teacher, tol=1e-8) for run in (js.sweep, on_cpu))
    assert {Outcome.SOLVED, Outcome.CHANNEL} <= ours.counts().keys()
    np.testing.assert_array_equal(ours.outcome, theirs.outcome)
    np.testing.assert_array_equal(ours.attractor, theirs.attractor)
    np.testing.assert_allclose(ours.hitting_time, theirs.hitting_time, rtol=1e-3)


@pytest.mark.parametrize(("units", "inputs"), [(2, 2), (3, 3), (4, 4), (5, 7)])
def test_a_full_block_matches_scipy_in_each_layout(units, inputs):
    teacher, starts = js.random_starts(1, 2, inputs)[0], js.random_starts(20_000, units, inputs)
    basins = js.sweep(starts, teacher, 5, tol=1e-9, max_steps=1000)
    assert (basins.t == 5).all()
    truth = [scipy_flow(starts[index], teacher, [5])[0] for index in (0, 9999, 19_999)]
    np.testing.assert_allclose(rows(basins.final)[[0, 9999, 19_999]], truth, atol=1e-7)


def test_a_start_does_not_depend_on_its_neighbours(teacher):
    weights = rows(js.random_starts(150_000, 2, 2))  # Several batches, each with refills.
    weights[0, 0, 0], weights[1, 0] = np.nan, weights[1, 1]
    whole = js.sweep(network(weights), teacher)
    assert whole.outcome[0] == Outcome.FAILED
    np.testing.assert_array_equal(*rows(whole.final[1]))
    order = np.random.default_rng(0).permutation(len(weights))
    shuffled = js.sweep(network(weights[order]), teacher)
    assert_same(shuffled, whole, order)
    np.testing.assert_array_equal(shuffled.attractor, whole.attractor[order])
    assert_same(js.sweep(network(weights[17]), teacher), whole, 17)


def test_each_teacher_of_a_batch_teaches_as_it_would_alone(teacher):
    teachers = network(np.stack([rows(teacher), 0.5 * rows(teacher)]))
    starts = js.random_starts(150, 2, 2)
    together = js.sweep(starts, teachers[:, None], tol=1e-8)
    for index in range(2):
        alone = js.sweep(starts, teachers[index], tol=1e-8)
        np.testing.assert_array_equal(together.outcome[index], alone.outcome)
        np.testing.assert_allclose(together.hitting_time[index], alone.hitting_time, rtol=1e-4)


def test_fewer_lanes_change_no_bit(teacher, monkeypatch):
    starts = js.random_starts(40_000, 2, 2)
    usual, make_plan = js.sweep(starts, teacher), batch.make_plan
    monkeypatch.setattr(batch, "make_plan", lambda *shape: make_plan(*shape).smaller())
    assert_same(js.sweep(starts, teacher), usual)


def test_a_network_too_big_for_the_card_is_refused():
    starts = js.random_starts(2, 400, 400)
    with pytest.raises(MemoryError, match=r"160,400 weights needs about .* GB of GPU memory"):
        js.sweep(starts, starts[0], 1)
