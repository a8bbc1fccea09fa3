import numpy as np
import pytest

from jaxsing.fitting.heldout import hold_out, split


def test_no_fit_sees_a_copy_of_a_row_that_it_is_scored_on():
    x = np.repeat(np.random.default_rng(0).normal(size=(40, 2)), 3, axis=0) * [1e-8, 1e8]
    y = x @ [[1e8], [2e-8]] + 5

    def memory(seen):
        return lambda new: np.isin(new[:, 0], x[seen, 0])

    parts = split(x, 5, seed=0)
    held_out = hold_out(x, y, parts, memory)
    assert sorted(np.concatenate(parts)) == list(range(120))
    assert not held_out.network.any()
    np.testing.assert_allclose(held_out.linear, held_out.true)
    assert held_out.scores(held_out.true + 2) == pytest.approx((2, 1 - 4 / y.var()))
    assert len(split(np.arange(30_000.0)[:, None], 5, seed=0)) == 2
