"""The problems of Chen, Nian and Jin, "Feedforward neural network learning algorithm based on
bi-phases weights' adjusting".

>>> import jaxsing as js
>>> x, y, x_test, y_test, hidden = js.chen.hermite(seed=0)
>>> x.shape, y.shape, x_test.shape, hidden
((100, 1), (100,), (101, 1), 10)
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.network.checks import whole_number


class Problem(NamedTuple):
    """Training data, test data without noise, and the paper's number of hidden units."""

    x: Float[np.ndarray, "rows n"]
    y: Float[np.ndarray, " rows"]
    x_test: Float[np.ndarray, "tests n"]
    y_test: Float[np.ndarray, " tests"]
    hidden: int


def sinc(seed: int = 0) -> Problem:
    """Section 4.1: sin(x)/x at 5,000 points of U[−10, 10], with noise from U[−0.2, 0.2].

    The test set is 5,000 more such points.
    """
    random = _generator(seed)
    x, x_test = random.uniform(-10, 10, (2, 5000, 1))
    y = np.sinc(x[:, 0] / np.pi) + random.uniform(-0.2, 0.2, len(x))
    return Problem(x, y, x_test, np.sinc(x_test[:, 0] / np.pi), hidden=20)


def hermite(seed: int = 0) -> Problem:
    """Section 4.2: 1.1 (1 − x + 2x²) exp(−x²/2) at 100 points of U[−4, 4], with noise N(0, 0.1²).

    The test set is 101 evenly spaced points.
    """
    random = _generator(seed)
    x, x_test = random.uniform(-4, 4, (100, 1)), np.linspace(-4, 4, 101)[:, None]
    y = _hermite(x[:, 0]) + random.normal(0, 0.1, len(x))
    return Problem(x, y, x_test, _hermite(x_test[:, 0]), hidden=10)


def xor() -> Problem:
    """Section 4.3: exclusive or, coded in 0 and 1. The test set is the training set."""
    x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])
    return Problem(x, y, x.copy(), y.copy(), hidden=2)


def _hermite(x: np.ndarray) -> np.ndarray:
    return 1.1 * (1 - x + 2 * x**2) * np.exp(-(x**2) / 2)


def _generator(seed: int) -> np.random.Generator:
    # The second entry keeps the data apart from weights that are drawn with the same seed.
    return np.random.default_rng([whole_number("seed", seed, at_least=0), 2006])
