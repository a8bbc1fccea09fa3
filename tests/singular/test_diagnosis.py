"""Each verdict is checked against what the flow, or an eigenvalue, then shows."""

import numpy as np
import pytest
import scipy.optimize
from reference import i1, network, rows, stack, velocity
from scipy.spatial.transform import Rotation

import jaxsing as js
from jaxsing import Outcome, Singularity

# Three units cannot copy these four. Each shape compiles anew, so several tests share this one.
CROWDED = js.MLP([[2, 0, 0], [0, 2, 0], [1.4, 1.4, 0], [-1.4, 1.4, 0]], [1.0, 0.8, 0.3, 0.2])
ON_ONE_AXIS = js.MLP(3 * np.eye(4, 3), [0.5, 0, 0, 0])


def least_curvature(student, teacher):
    return np.linalg.eigvalsh(js.hessian(student, teacher))[..., 0]


def mean_square(units):
    return sum(a[-1] * b[-1] * i1(a[:-1], b[:-1]) for a in units for b in units)


def test_table_1_is_a_plateau_until_it_escapes(teacher):
    start = js.guo.table_1_start()
    for t_end in (6000, 1e5, 1e6, 2.5e6):
        basins = js.sweep(start, teacher, t_end)
        assert (basins.outcome, basins.attractor) == (Outcome.PLATEAU, -1)
        assert basins.hitting_time == np.inf
    assert js.sweep(start, teacher, 6000).singularity == Singularity.OPPOSITE
    fate = js.sweep(start, teacher, target_loss=2e-4)
    assert fate.outcome == Outcome.SOLVED
    assert fate.hitting_time == pytest.approx(2_999_639, rel=1e-3)


def test_random_starts_are_solved_or_enter_the_channel(teacher):
    basins = js.sweep(js.random_starts(20_000, 2, 2, seed=1), teacher)
    assert basins.shares().keys() == {Outcome.SOLVED, Outcome.CHANNEL}
    assert basins.shares()[Outcome.SOLVED] == pytest.approx(0.94, abs=0.007)
    channels = basins.attractors.outcome == Outcome.CHANNEL
    np.testing.assert_allclose(
        basins.attractors.loss[channels], 4.0235442276e-4, atol=3e-12, rtol=0
    )

    # No claim was early: long after it, the weights have grown and the loss is still stuck.
    caught = basins.final[basins.outcome == Outcome.CHANNEL]
    later = js.sweep(caught, teacher, 1e11)
    assert (later.loss > 4.0235e-4).all()
    assert (abs(later.final.outer) > abs(caught.outer)).all()
    assert set(later.singularity) == {Singularity.OPPOSITE, Singularity.OVERLAP}
    w1, w2 = np.abs(later.final.outer).T
    law = (later.loss - 4.0235442276e-4) * ((w1 + w2) / (w1 - w2)) ** 2
    np.testing.assert_allclose(law, 1.98e-10, rtol=0.05)


def test_a_channel_is_not_taken_for_the_minimum_that_it_looks_like(teacher):
    basins = js.sweep(js.random_starts(500, 2, 2), teacher, 1e8)
    stuck = basins.loss > 2e-4
    convex = stuck & (least_curvature(basins.final, teacher) > 0)
    assert convex.sum() > 20
    assert (basins.outcome[convex] == Outcome.CHANNEL).all()
    assert js.flow(basins.starts[convex][0], teacher, 1e8).outcome == Outcome.CHANNEL


def test_a_channel_is_recognised_far_along(teacher):
    basins = js.sweep(js.random_starts(200, 2, 2, scale=100), teacher)
    assert basins.shares().keys() == {Outcome.SOLVED, Outcome.CHANNEL}
    assert abs(basins.final.outer[basins.outcome == Outcome.CHANNEL]).max() > 30


def test_a_unit_that_turns_linear_is_a_channel():
    # This teacher bends upward, and an erf unit bends down: the best that it can do is a line.
    teacher = js.MLP([[0.5, 0], [2.0, 0]], [2.0, -0.8])
    basins = js.sweep(js.MLP([[0.3, 0.1]], [0.5]), teacher)
    slope = np.sqrt(2 / np.pi) * (2 * 0.5 / np.hypot(1, 0.5) - 0.8 * 2 / np.hypot(1, 2))
    best_line = mean_square(rows(teacher)) / 2 - slope**2 / 2
    assert basins.outcome == Outcome.CHANNEL
    assert basins.attractors.loss[0] == pytest.approx(best_line, rel=1e-5)


def test_a_true_local_minimum():
    basins = js.sweep(js.random_starts(300, 3, 3), CROWDED)
    minima = basins.final[basins.outcome == Outcome.MINIMUM]
    assert len(minima.outer) > 200
    later = js.sweep(minima, CROWDED, 1e9)
    assert (later.outcome == Outcome.MINIMUM).all()
    assert abs(rows(later.final) - rows(minima)).max() < 0.05
    assert abs(rows(js.gradient(later.final, CROWDED))).max() < 1e-13
    assert (least_curvature(later.final, CROWDED) > 1e-5).all()
    assert (later.loss > 1e-4).all()


def test_an_attracting_singular_line_is_one_minimum():
    # With one input, H of eq. (52) is a number, so one side of |z| = 1 attracts.
    teacher = js.MLP([[0.5], [1.0], [3.0]], [1.0, -2.5, 2.5])
    v, w = scipy.optimize.root(lambda u: velocity(u[None], rows(teacher))[0], [3, 1], tol=1e-13).x
    single_loss, shares = mean_square([*rows(teacher), np.array([v, -w])]) / 2, [0.3, 0.45, 0.6]
    outcomes = {}
    for side, z in {"inside": shares, "outside": [1.3, 1.5, 2.0]}.items():
        starts = network([[[v + 1e-3, s * w], [v - 1e-3, (1 - s) * w]] for s in z])
        outcomes[side] = js.sweep(starts, teacher)
    line, other = sorted(outcomes.values(), key=lambda basins: -basins.loss.min())
    assert (line.outcome == Outcome.MINIMUM).all()
    assert (line.singularity == Singularity.OVERLAP).all()
    assert line.attractor.tolist() == [0, 0, 0]
    np.testing.assert_allclose(line.loss, single_loss, rtol=1e-9)
    np.testing.assert_allclose(least_curvature(line.final, teacher), 0, atol=1e-9)
    assert (other.loss < 0.99 * single_loss).all()


def test_a_student_wider_than_its_teacher():
    teacher = network([[0.2, -0.5, 0, 0.5], [0.7, 0.4, 0, 0.3], *np.zeros((2, 4))])
    basins = js.sweep(js.random_starts(300, 3, 3), teacher)
    assert (basins.outcome == Outcome.SOLVED).all()
    x = np.random.default_rng(0).normal(size=(50, 3))
    assert abs(basins.final(x) - teacher(x)[None]).max() < 1e-5
    # The solutions are a continuum, but each unit can only be ±t1, ±t2 or spare.
    assert 24 <= len(basins.attractors) <= 72
    assert set(basins.attractors.family) == {0, 1, 2}
    assert (basins.singularity != Singularity.NONE).all()


@pytest.mark.parametrize("norm", [1e3, 1e6])
def test_a_saturated_start_is_slow_but_not_trapped(teacher, norm):
    start = js.MLP([[0.6 * norm, 0.8 * norm], [0.3, -0.4]], [0.5, 0.5])
    for t_end in (1e4, 1e7):
        assert js.sweep(start, teacher, t_end).outcome == Outcome.PLATEAU
    fate = js.sweep(start, teacher)
    assert fate.outcome == Outcome.SOLVED
    assert fate.hitting_time > norm**3


def test_huge_output_weights_cannot_pass_for_a_solution(teacher):
    basins = js.sweep(js.MLP([[0.3, 0.1], [0.3, 0.1]], [1e9, -1e9]), teacher, 0)
    assert basins.outcome != Outcome.SOLVED
    assert basins.hitting_time == np.inf


def test_only_trained_weights_count(teacher):
    start = js.guo.table_1_start()
    for rate, trained in [((1, 0), [0, 1, 3, 4]), ((0, 1), [2, 5])]:
        basins = js.sweep(start, teacher, 1e8, rate=rate)
        slope = np.asarray(js.flatten(js.gradient(basins.final, teacher)))
        assert basins.outcome == Outcome.MINIMUM
        assert abs(slope[trained]).max() < 1e-9 * abs(slope).max()


def test_minima_are_found_beside_inputs_that_the_teacher_ignores():
    # The frozen output weights are too large. There is a minimum for each order of the units.
    inner = js.random_starts(50, 3, 3).inner
    basins = js.sweep(js.MLP(inner, np.full((50, 3), [1.0, 0.9, 0.8])), ON_ONE_AXIS, rate=(1, 0))
    assert (basins.outcome == Outcome.MINIMUM).all()
    assert len(basins.attractors) == 6
    assert abs(rows(basins.final)[..., 1:3]).max() < 1e-6


def test_minima_that_differ_by_a_rotation_outside_the_teacher_are_one_attractor():
    turns = Rotation.from_rotvec(np.outer(np.arange(5), [1, 0, 0])).as_matrix()
    inner = np.array([[1.0, 0.5, 0.2], [2.0, -0.3, 0.6], [0.4, 0.1, -0.9]]) @ turns
    inner[-1, 0, 1:] *= 2  # No rotation does this.
    basins = js.sweep(js.MLP(inner, np.ones((5, 3))), ON_ONE_AXIS, rate=(0, 1))
    assert (basins.outcome == Outcome.MINIMUM).all()
    assert (basins.attractor == basins.attractor[0]).tolist() == [True] * 4 + [False]


def test_singular_regions_are_named(teacher):
    states = stack(
        js.MLP([[0.5, 0.2], [-0.51, -0.2]], [1, 1]),
        js.MLP([[0.5, 0.2], [0.51, 0.2]], [1, 1]),
        js.MLP([[0.5, 0.2], [0.1, 0.9]], [1, 1e-3]),
        js.MLP([[0.5, 0.2], [1e-4, 0.0]], [1, 1]),
        teacher,
    )
    assert js.sweep(states, teacher, 0).singularity.tolist() == [1, 2, 3, 3, 0]


@pytest.mark.parametrize(
    "teacher",
    [
        js.MLP([[0.06, -0.15], [0.21, 0.12]], [0.5, 0.3]),
        js.MLP([[0.04, -0.1], [0.14, 0.08]], [0.5, 0.3]),
    ],
)
def test_shallow_channels_of_nearly_linear_teachers_are_recognised(teacher):
    basins = js.sweep(js.random_starts(200, 2, 2), teacher)
    assert basins.shares().keys() == {Outcome.SOLVED, Outcome.CHANNEL}
    caught = basins.outcome == Outcome.CHANNEL
    later = js.sweep(basins.final[caught], teacher, 1e13)
    np.testing.assert_allclose(later.loss, basins.attractors.loss[basins.attractor[caught]], 1e-4)


def test_no_escape_that_is_left_to_rounding_is_reported():
    # Some runs come to rest on this teacher's mirror, at a saddle that is flat to fourth order.
    teacher = js.MLP([[1.2, 0.1], [1.2, -0.1]], [0.5, 0.5])
    start = js.random_starts(200, 2, 2)[38]
    for tol in (1e-5, 1e-6, 1e-8):
        basins = js.sweep(start, teacher, tol=tol)
        assert (basins.outcome, basins.hitting_time) == (Outcome.PLATEAU, np.inf)


def test_a_solution_that_copies_no_unit_gets_no_attractor():
    teacher = js.MLP([[0.002, -0.005], [0.007, 0.004]], [0.5, 0.3])
    basins = js.sweep(js.random_starts(20, 2, 2), teacher)
    assert (basins.outcome == Outcome.SOLVED).all()
    assert (basins.attractor == -1).all()


def test_a_run_goes_on_to_a_target_just_above_its_limit(teacher):
    start = js.guo.table_1_start()
    early = js.sweep(start, teacher, rate=(1, 0))
    target = (early.loss + early.attractors.loss[0]) / 2
    basins = js.sweep(start, teacher, rate=(1, 0), target_loss=target)
    assert basins.outcome == Outcome.MINIMUM
    assert early.t < basins.hitting_time < np.inf
