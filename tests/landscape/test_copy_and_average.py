"""Şimşek et al., "Should under-parameterized student networks copy or average teacher weights?"."""

import numpy as np
import pytest

import jaxsing as js


def copy_and_average(k, m):
    """The student that copies k − 1 units and averages the rest, its teacher, and its loss."""
    x = m - k + 1
    inner, outer = np.eye(k, m), np.ones(k)
    inner[-1, k - 1 :], outer[-1] = 1 / np.sqrt(x * (2 * x - 1)), x
    loss = (x * np.arcsin(1 / 2) - x**2 * np.arcsin(1 / (2 * x))) / np.pi
    return js.MLP(inner, outer), js.MLP(np.eye(m), np.ones(m)), loss


@pytest.mark.parametrize(("k", "m"), [(2, 3), (3, 7)])
def test_copy_and_average_is_a_critical_point_with_the_published_loss(k, m):
    student, teacher, loss = copy_and_average(k, m)
    assert js.loss(student, teacher) == pytest.approx(loss, abs=1e-13)
    assert np.abs(js.flatten(js.gradient(student, teacher))).max() < 1e-14


def test_the_flow_finds_it():
    _, teacher, loss = copy_and_average(2, 3)
    run = js.flow(js.MLP([[0.5, 0.1, -0.1], [0.1, 0.3, 0.2]], [0.6, 0.9]), teacher, 1e5)
    assert run.loss[-1] == pytest.approx(loss, abs=1e-12)
