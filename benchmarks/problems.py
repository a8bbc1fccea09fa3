"""The data sets that `fit` is timed and scored on. The last two played no part in its tuning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets

import jaxsing as js


class Problem(NamedTuple):
    """Rows to learn, rows to be tested on, and the width of the network."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    hidden: int


def _split(x: np.ndarray, y: np.ndarray, seed: int, share: float, hidden: int) -> Problem:
    train, test = np.split(np.random.default_rng(seed).permutation(len(x)), [int(share * len(x))])
    return Problem(x[train], y[train], x[test], y[test], hidden)


def _friedman(seed: int) -> Problem:
    return _split(*datasets.make_friedman1(4000, noise=0.5, random_state=seed), seed, 0.5, 10)


def _diabetes(seed: int) -> Problem:
    return _split(*datasets.load_diabetes(return_X_y=True, scaled=False), seed, 0.75, 5)


def _digits(seed: int) -> Problem:
    x, label = datasets.load_digits(return_X_y=True)
    return _split(x, np.eye(10)[label], seed, 0.75, 16)


def _peaks(seed: int) -> Problem:
    generator = np.random.default_rng(seed)
    x = generator.uniform(0, 1, (2000, 2))
    bumps = [((0.25, 0.25), 0.02, 0.8), ((0.75, 0.35), 0.03, 0.5), ((0.45, 0.8), 0.01, -0.3)]
    y = sum(height * np.exp(-((x - at) ** 2).sum(1) / (2 * spread)) for at, spread, height in bumps)
    return _split(x, y + 0.03 * generator.standard_normal(len(x)), seed, 0.5, 15)


def _phase(seed: int) -> Problem:
    return _split(*datasets.make_friedman3(1200, noise=0.05, random_state=seed), seed, 0.5, 8)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "Hermite": lambda seed: Problem(*js.chen.hermite(seed)),
    "Sinc": lambda seed: Problem(*js.chen.sinc(seed)),
    "Friedman": _friedman,
    "Diabetes": _diabetes,
    "Digits": _digits,
    "Peaks": _peaks,
    "Phase": _phase,
}
