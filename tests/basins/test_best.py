import numpy as np
import pytest
from reference import i1, network, rows

import jaxsing as js
from jaxsing import Outcome


@pytest.mark.parametrize("scale", [1, 1e-6, -1e6])
def test_the_papers_best_unit_at_any_scale(teacher, scale):
    best = js.best_student(network(rows(teacher) * [1, 1, scale]), 1, seed=3)
    expected = [*np.sign(scale) * np.array([0.33596652, -0.16931469]), 0.79981861 * abs(scale)]
    np.testing.assert_allclose(rows(best.student), [expected], rtol=4e-8)
    assert best.loss == pytest.approx(4.02355365e-4 * scale**2, rel=2e-9, abs=0)
    assert (best.outcome, best.reached) == (Outcome.MINIMUM, 256)


def test_one_unit_averages_two_orthonormal_ones():
    # The closed form of Şimşek et al.
    best = js.best_student(js.MLP(np.eye(2), [1, 1]), 1)
    assert best.loss == pytest.approx((2 * np.arcsin(1 / 2) - 4 * np.arcsin(1 / 4)) / np.pi)
    np.testing.assert_allclose(rows(best.student), [[6**-0.5, 6**-0.5, 2]], rtol=1e-12)


def test_it_beats_a_dense_search_where_there_are_two_minima():
    target = np.array([[6, 0, 1], [1, 0, -1.4]])
    best = js.best_student(network(target), 1)
    assert len(set(best.basins.attractors.family)) > 1
    square = sum(a[-1] * b[-1] * i1(a[:-1], b[:-1]) for a in target for b in target)
    losses = [
        (square - sum(a[-1] * i1(a[:-1], v) for a in target) ** 2 / i1(v, v)) / 2
        for v in np.outer(np.geomspace(1e-2, 1e3, 2000), [1, 0])
    ]
    assert best.loss <= min(losses) < best.loss * (1 + 1e-4)
    assert 0 < best.reached < 256


def test_a_channel_is_not_passed_off_as_a_student():
    target = np.array([[0.3, 0, 3], [1.5, 0, -0.5]])
    best = js.best_student(network(target), 1)
    assert (best.outcome, best.attained) == (Outcome.CHANNEL, False)
    assert "not attained" in repr(best)
    # The limit is the best linear function.
    square = sum(a[-1] * b[-1] * i1(a[:-1], b[:-1]) for a in target for b in target)
    slope = np.sqrt(2 / np.pi) * target[:, -1] @ (target[:, 0] / np.hypot(1, target[:, 0]))
    assert best.loss == pytest.approx((square - slope**2) / 2, rel=1e-5)
    with pytest.raises(ValueError, match="not attained: weights diverge along a channel"):
        js.singular_line(network(target))


def test_a_student_as_wide_as_the_teacher_is_the_teacher(teacher):
    best = js.best_student(teacher, 2)
    assert best.outcome == Outcome.SOLVED
    np.testing.assert_allclose(rows(best.student), rows(teacher), atol=1e-11)


def test_bad_arguments(teacher):
    with pytest.raises(ValueError, match="units must be at least 1"):
        js.best_student(teacher, 0)
    with pytest.raises(ValueError, match="computes zero"):
        js.best_student(network([[1, 2, 0]]), 1)
    with pytest.raises(MemoryError, match="starts"):
        js.best_student(teacher, 1, starts=10**12)
