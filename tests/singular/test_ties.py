import diffrax
import numpy as np
import pytest
from reference import network, rows, scipy_flow

import jaxsing as js
from jaxsing import Outcome

UNIT = np.array([0.4, 0.1, -0.3])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("t_end", [1e8, None])
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
def test_twin_units_stay_twins_on_their_saddle(teacher, sign, t_end, tol):
    basins = js.sweep(network([UNIT, sign * UNIT]), teacher, t_end, tol=tol)
    first, second = rows(basins.final)
    np.testing.assert_array_equal(first, sign * second)
    assert (basins.outcome, basins.hitting_time, basins.attractor) == (Outcome.PLATEAU, np.inf, -1)
    # Together they are the best student with one unit.
    assert basins.loss == pytest.approx(4.02355365e-4, rel=1e-4)
    if t_end:
        np.testing.assert_allclose(abs(first), [0.33596652, 0.16931469, 0.79981861 / 2], atol=1e-8)


@pytest.mark.parametrize(("solver", "t_end"), [(None, 1e8), (diffrax.Kvaerno5(), 1e5)])
def test_flow_keeps_twins_too(teacher, solver, t_end):
    run = js.flow(network([UNIT, -UNIT]), teacher, t_end, solver=solver)
    np.testing.assert_array_equal(rows(run.students)[:, 0], -rows(run.students)[:, 1])
    assert (run.outcome, run.hitting_time) == (Outcome.PLATEAU, np.inf)


def test_dead_units_stay_dead(teacher):
    basins = js.sweep(network([[UNIT, [0, 0, 0]], np.zeros((2, 3))]), teacher)
    assert not rows(basins.final)[:, 1].any()
    assert (basins.outcome == Outcome.PLATEAU).all()


def test_a_start_on_the_teachers_mirror_stays_on_it():
    mirrored = js.MLP([[1.2, 0.1], [1.2, -0.1]], [0.5, 0.5])
    basins = js.sweep(js.MLP([[0.9, 0], [0.3, 0]], [0.4, 0.2]), mirrored, 1e9)
    assert not basins.final.inner[:, 1].any()
    assert basins.outcome == Outcome.PLATEAU


@pytest.mark.parametrize(
    "start",
    [
        [[0.4, 0.1, 0.3], [0.4, 0.1, 0.2]],
        [[0.4, 0.4, 0.4], [0.1, -0.4, 0.4]],
        [[0.4, 0.0, 0.0], [0.0, 0.0, 0.5]],
        [[0.4, 0.1, 0.0], [-0.4, -0.1, 0.0]],
    ],
)
def test_coincidences_that_are_no_symmetry_are_not_kept(teacher, start):
    final = js.sweep(network(start), teacher, 30, tol=1e-9).final
    np.testing.assert_allclose(rows(final), scipy_flow(network(start), teacher, [30])[0], atol=1e-7)


def test_a_nearly_symmetric_start_leaves_at_the_rate_of_its_unstable_direction(teacher):
    # At z = 0 the gap grows at twice the top eigenvalue of H, 1.84780e-3.
    unit = np.array([0.33596652, -0.16931469, 0.79981861 / 2])
    gaps = np.outer([1e-6, 1e-9, 1e-12], [0, 1, 0])
    starts = network([[unit + gap, unit - gap] for gap in gaps])
    delays = np.diff(js.sweep(starts, teacher, target_loss=2e-4).hitting_time)
    np.testing.assert_allclose(delays, np.log(1e3) / (2 * 1.84780e-3), rtol=5e-3)


def test_symmetric_starts_with_flat_limits_are_settled():
    teacher = js.MLP(np.eye(2), [1, 1])
    starts = network(
        [
            [[0, 0, 0], [-0.5, 0.5, 0]],
            [[-1, -1, -0.5], [-0.5, -0.5, -0.5]],
            [[0.5, 0.5, 0.5], [0.5, -0.5, 0]],
        ]
    )
    basins = js.sweep(starts, teacher)
    assert (basins.outcome == Outcome.PLATEAU).all()
    assert basins.steps.max() < 1000
