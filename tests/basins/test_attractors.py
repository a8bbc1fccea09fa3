import numpy as np
from reference import network, rows

import jaxsing as js
from jaxsing import Outcome


def test_the_papers_teacher_has_eight_solutions_and_eight_channels(teacher):
    basins = js.sweep(js.random_starts(3000, 2, 2), teacher)
    attractors = basins.attractors
    assert attractors.outcome.tolist() == [Outcome.SOLVED] * 8 + [Outcome.CHANNEL] * 8
    assert attractors.family.tolist() == [0] * 8 + [1] * 8
    np.testing.assert_array_equal(attractors.outcome[basins.attractor], basins.outcome)
    solved = basins.outcome == Outcome.SOLVED
    limits = attractors.inner[basins.attractor]
    np.testing.assert_allclose(basins.final.inner[solved], limits[solved], atol=1e-4)
    np.testing.assert_array_equal(np.sign(basins.final.outer), attractors.sign[basins.attractor])

    # The numbers come from the limits, and not from the starts that found them.
    again = js.sweep(js.random_starts(3000, 2, 2, seed=7), teacher, tol=1e-8).attractors
    np.testing.assert_allclose(again.inner, attractors.inner, atol=1e-3)
    np.testing.assert_array_equal(again.sign, attractors.sign)


def test_symmetric_copies_get_their_own_numbers_in_one_family(teacher):
    start = rows(js.guo.table_2_start())
    basins = js.sweep(network([start, start[::-1], -start]), teacher)
    assert sorted(basins.attractor) == [0, 1, 2]
    assert basins.attractors.family.tolist() == [0, 0, 0]


def test_different_minima_are_different_families(teacher):
    basins = js.sweep(js.grid(teacher, w1=[0.6, 0.7, 0.6]), teacher, rate=(1, 0))
    assert basins.attractor.tolist() == [0, 1, 0]
    assert basins.attractors.family.tolist() == [0, 1]
    np.testing.assert_allclose(basins.attractors.loss[basins.attractor], basins.loss, rtol=1e-3)
