import numpy as np
import pytest

from jaxsing.dynamics.span import lift_limits, project, reduced_inputs
from jaxsing.landscape.task import Task
from jaxsing.network.form import Form
from jaxsing.singular.setting import outside_teacher

PLAIN = Task()


def rows(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def overlaps(teacher, students, inputs):
    teacher = np.broadcast_to(teacher, students.shape[:-2] + teacher.shape[-2:])
    units = np.concatenate([teacher[..., :inputs], students[..., :inputs]], axis=-2)
    return units @ units.mT


def mirrored(inputs, seed=0):
    """Two units that trade places when the first two inputs do, and the third changes sign."""
    unit = rows(inputs + 1, seed=seed)
    return np.stack([unit, np.r_[unit[1], unit[0], -unit[2], unit[3:]]])


def test_only_standard_inputs_are_reduced():
    assert [reduced_inputs(PLAIN, k, 3, 6) for k in (1, 2, 3, 4)] == [5, 5, 6, 6]
    assert reduced_inputs(Task(covariance=np.eye(6)), 2, 2, 6) == 6


@pytest.mark.parametrize("units", [1, 3])
@pytest.mark.parametrize("rank", [0, 1, 3])
def test_overlaps_are_kept_for_batches_at_any_rank(units, rank):
    teachers = rows(2, 1, 3, rank) @ rows(2, 1, rank, 12, seed=1)
    students = rows(5, units, 12, seed=2)
    students[0], students[1, 0], students[2, 0] = 0.0, teachers[0, 0, 0], 1e-30 * students[2, 0]
    small_teachers, small, span = project(PLAIN, teachers, students)
    d, students = 3 + max(units, 2), np.broadcast_to(students, (2, *students.shape))
    assert small_teachers.shape == (2, 1, 3, d + 1)
    assert not small_teachers[..., 3:d].any()
    assert np.abs(span.basis @ span.basis.mT - np.eye(d)).max() < 1e-14
    expected = overlaps(teachers, students, 11)
    np.testing.assert_allclose(overlaps(small_teachers, small, d), expected, 1e-11, 1e-12)
    np.testing.assert_array_equal(span.lift(small), students)
    np.testing.assert_allclose(span.lift(2 * small), 2 * students, rtol=1e-10, atol=1e-13)


def test_biases_and_outputs_pass_through():
    task = Task(Form("tanh", True, True, (2,)), Form("tanh", False, False, (2,)))
    students = rows(3, 12, seed=1)
    students[-1, :10] = 0
    teacher, small, span = project(task, rows(2, 11), students)
    assert (teacher.shape, small.shape) == ((2, 6), (3, 7))
    np.testing.assert_array_equal(small[:, 4:], students[:, 9:])
    np.testing.assert_allclose(span.lift(3 * small), 3 * students, atol=1e-13)


def test_a_start_that_is_not_finite_spoils_no_other():
    students = rows(3, 2, 9)
    students[0, 0, 0], students[1, 1, :2] = np.nan, np.inf
    _, small, _ = project(PLAIN, rows(2, 9, seed=1), students)
    assert np.isfinite(small).all((1, 2)).tolist() == [False, False, True]


@pytest.mark.parametrize("inputs", [9, 3000])
@pytest.mark.parametrize("seed", range(5))
def test_symmetries_stay_exact(inputs, seed):
    pair, teacher = mirrored(inputs, seed), mirrored(inputs, seed + 10)
    start = np.stack([*pair, -pair[0], -pair[1], 0 * pair[0]])
    small_teacher, small, span = project(PLAIN, teacher, start)
    swap = [1, 0, 3, 2, 5, 4, 6, 7]
    np.testing.assert_array_equal(small_teacher[0, swap], small_teacher[1])
    np.testing.assert_array_equal(small[0, swap], small[1])
    np.testing.assert_array_equal(small[2:], [-small[0], -small[1], 0 * small[0]])
    moved = span.lift(1.7 * small)
    np.testing.assert_array_equal(np.r_[moved[0, [1, 0]], -moved[0, 2], moved[0, 3:]], moved[1])
    np.testing.assert_array_equal(moved[2:], [-moved[0], -moved[1], 0 * moved[0]])


def test_units_that_are_nearly_twins_stay_apart():
    start = np.stack([rows(10)] * 2)
    start[1, 0] += 1e-12
    _, small, _ = project(PLAIN, rows(2, 10, seed=1), start)
    assert np.linalg.norm(small[0] - small[1]) == pytest.approx(1e-12, rel=0.1)


@pytest.mark.parametrize("idle", [False, True])
def test_limits_lift_to_what_all_inputs_would_give(idle):
    def turned(teacher, inner):
        outside = outside_teacher(PLAIN, teacher)
        fixed = outside[np.linalg.norm(outside, axis=1).argmax()]
        lengths = np.linalg.norm(inner @ outside, axis=1) * [1, -1]
        return inner - inner @ outside + np.outer(lengths, fixed / np.linalg.norm(fixed))

    teacher, student = rows(3, 10), rows(2, 10, seed=1)
    teacher[0, -1] *= not idle
    small_teacher, small, _ = project(PLAIN, teacher, student)
    solution = [-small_teacher[2, :-1], np.zeros(5)]
    lifted = lift_limits(PLAIN, teacher, np.stack([turned(small_teacher, small[:, :-1]), solution]))
    np.testing.assert_allclose(lifted[0], turned(teacher, student[:, :-1]), atol=1e-13)
    np.testing.assert_array_equal(lifted[1], [-teacher[2, :-1], np.zeros(9)])
