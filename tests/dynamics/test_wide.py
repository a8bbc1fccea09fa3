import jax
import numpy as np
import pytest
from reference import network, rows, scipy_flow

import jaxsing as js

START, TEACHER = (js.random_starts(2, 2, 13, seed=3)[i] for i in range(2))
TWINS = js.MLP([START.inner[0]] * 2, [0.3, 0.3])


def test_a_run_in_its_span_is_the_run_on_all_inputs():
    run = js.flow(START, TEACHER, 50)
    assert run.in_span.final.inputs == 4
    truth = scipy_flow(START, TEACHER, np.asarray(run.t))
    np.testing.assert_allclose(rows(run.students), truth, atol=1e-6)
    np.testing.assert_allclose(rows(run.final), truth[-1], atol=1e-6)
    np.testing.assert_array_equal(rows(run.students[0]), rows(START))
    np.testing.assert_array_equal(rows(run.teacher), rows(TEACHER))
    np.testing.assert_allclose(run.loss, js.loss(run.students, TEACHER), atol=1e-14)
    expected = np.linalg.eigvalsh(js.fisher(run.students[300]))
    np.testing.assert_allclose(run.fisher_spectrum[300], expected, atol=1e-14)


def test_a_frozen_layer_and_twins_come_back_exactly():
    frozen = js.flow(START, TEACHER, 50, rate=(0, 1)).final
    np.testing.assert_array_equal(frozen.inner, START.inner)
    np.testing.assert_array_equal(*rows(js.flow(TWINS, TEACHER, 1e6).final))


def test_a_start_that_mirrors_the_teacher_stays_on_its_saddle():
    def mirrored(unit):
        return network([unit, unit[[1, 0, *range(2, 14)]]])

    # Both units lie in the mirror, which the teacher's do not, so they cannot learn them.
    start = np.array(rows(START))
    start[:, 1] = start[:, 0]
    run = js.flow(network(start), mirrored(np.array(rows(TEACHER))[0]), 1e6)
    np.testing.assert_array_equal(run.final.inner[:, 0], run.final.inner[:, 1])
    assert run.outcome != js.Outcome.SOLVED


def test_many_inputs_make_no_students_until_they_are_asked_for():
    start, teacher = (js.random_starts(2, 2, 100_000, seed=0)[i] for i in range(2))
    run = js.flow(start, teacher, 10)
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(run)) < 5 * start.inner.nbytes
    assert js.loss(run.final, teacher) == pytest.approx(float(run.loss[-1]), rel=1e-9)


def test_derivatives_see_out_of_the_span_even_at_twins():
    def reading(pair):
        return js.flow(*pair, 20.0, tol=1e-11).final.inner[1, 5]

    slope = np.array([js.flatten(part) for part in jax.jit(jax.grad(reading))((TWINS, TEACHER))])
    pair = np.array([js.flatten(TWINS), js.flatten(TEACHER)])
    for direction in np.random.default_rng(0).normal(size=(3, *pair.shape)):
        after, before = (
            reading([js.unflatten(vector, like=START) for vector in pair + step * direction])
            for step in (1e-5, -1e-5)
        )
        assert (slope * direction).sum() == pytest.approx(float(after - before) / 2e-5, rel=1e-5)
