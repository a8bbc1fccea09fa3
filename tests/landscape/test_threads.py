import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsing.landscape import pieces
from jaxsing.landscape.factor import factorise
from jaxsing.landscape.threads import by_thread, take_turns

LANES = 32


@pytest.mark.parametrize(("longest", "piece"), [(1900, 1400), (400, 150)])
def test_turns_in_a_thread_match_numpy(monkeypatch, longest, piece):
    monkeypatch.setattr(pieces, "_LONGEST", longest)
    monkeypatch.setattr(pieces, "_PIECE", piece)
    rng = np.random.default_rng(0)
    root, start = rng.normal(size=(LANES, 4, 4)), rng.normal(size=(LANES, 4, 1))
    matrix, shift = root @ root.mT, np.array([1.0, 2.0, 3.0, 4.0])

    def turn(fixed, carry):
        (matrix, shift), (vector, count) = fixed, carry
        factors = factorise(matrix, shift.reshape(2, 2, 1))
        for _ in range(12):
            vector = 3 * factors.solve(vector)
        return vector, count + factors.positive

    fixed = (matrix.transpose(1, 2, 0), shift)
    carry = (start.reshape(LANES, 2, 2).transpose(1, 2, 0), np.arange(LANES))
    vector, count = jax.jit(lambda *both: take_turns(LANES, 3, turn, *both))(fixed, carry)
    expected = np.linalg.matrix_power(3 * np.linalg.inv(matrix + np.diag(shift)), 36) @ start
    np.testing.assert_allclose(vector.reshape(4, -1).T, expected[..., 0], rtol=1e-9)
    np.testing.assert_array_equal(count, np.arange(LANES) + 3)


def test_each_lane_leaves_a_loop_on_its_own():
    def collatz(start):
        def step(carry):
            n, steps = carry
            return jnp.where(n % 2 == 0, n / 2, 3 * n + 1), steps + 1

        def add(index, steps):
            first = start * jnp.array([1.0, 3.0])[index]
            return jax.lax.while_loop(lambda carry: (carry[0] > 1).any(), step, (first, steps))[1]

        return jax.lax.fori_loop(0, 2, add, jnp.zeros(start.shape, int))

    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    found = jax.jit(by_thread(LANES, collatz))(np.arange(1.0, LANES + 1))
    assert found.tolist() == [steps(n) + steps(3 * n) for n in range(1, LANES + 1)]


def test_code_that_cannot_be_cut_is_refused(monkeypatch):
    monkeypatch.setattr(pieces, "_LONGEST", 100)
    with pytest.raises(pieces.TooWideError):
        take_turns(LANES, 3, lambda _, x: x[1:].sum(0)[None] * x * x, (), jnp.ones((30, LANES)))
