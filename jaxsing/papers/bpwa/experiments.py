"""The fits behind the tables. Each problem's are made once, when they are first needed."""

import dataclasses
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import jaxsing as js

XOR_GOAL = 0.01
STARTS = {"U": "uniform", "NW": "nguyen-widrow"}
DEFAULT = "Default"

Options = dict[str, Any]


class Trials(NamedTuple):
    """One method's sums of squares and times, with an entry for each trial."""

    train: np.ndarray
    test: np.ndarray
    seconds: np.ndarray


@dataclasses.dataclass(frozen=True)
class Experiments:
    """The paper's experiments. Each maps the name of a row of its table to that row's trials.

    Attributes:
        data_sets: How many trials there are. Each has its own data and its own start.
        seed: That of the first trial. The others count up from it.
    """

    data_sets: int
    seed: int

    @cached_property
    def sinc(self) -> dict[str, Trials]:
        """Section 4.1."""
        return self._compare(js.chen.sinc, _methods())

    @cached_property
    def hermite(self) -> dict[str, Trials]:
        """Section 4.2."""
        return self._compare(js.chen.hermite, _methods())

    @cached_property
    def xor(self) -> dict[str, Trials]:
        """Section 4.3, and the same on the network of eq. (3), which has no output bias."""
        methods = _methods(rate=0.1, bpwa_iterations=3000, lm_iterations=1000)
        for name in ("BPWA", "LM"):
            methods[f"{name}, U, no bias"] = methods[f"{name}, U"] | {"outer_bias": False}
        return self._compare(lambda seed: js.chen.xor(), methods, goal=XOR_GOAL)

    def _compare(
        self, problem: Callable[[int], js.chen.Problem], methods: dict[str, Options], **shared: Any
    ) -> dict[str, Trials]:
        for options in methods.values():  # Compile, so that no trial's time includes that.
            _trial(problem(self.seed), self.seed, options | shared)
        # The methods take turns, so that a change in the machine's load falls on all of them.
        results = np.array(
            [
                [_trial(problem(seed), seed, options | shared) for options in methods.values()]
                for seed in range(self.seed, self.seed + self.data_sets)
            ]
        )
        return {name: Trials(*results[:, row].T) for row, name in enumerate(methods)}


def _methods(
    rate: float = 0.01, bpwa_iterations: int = 100, lm_iterations: int = 100
) -> dict[str, Options]:
    """The options of `fit` for each row. The paper gives neither the rate nor the limits."""
    trainers: dict[str, Options] = {
        "BPWA": {"method": "bpwa", "rate": rate, "max_iterations": bpwa_iterations},
        "LM": {"method": "lm", "max_iterations": lm_iterations},
        "ELM": {"method": "elm"},
    }
    rows = {
        f"{name}, {start}": options | {"init": init, "standardize": False}
        for start, init in STARTS.items()
        for name, options in trainers.items()
    }
    return rows | {DEFAULT: {}}


def _trial(problem: js.chen.Problem, seed: int, options: Options) -> tuple[float, float, float]:
    began = time.perf_counter()
    fit = js.fit(problem.x, problem.y, problem.hidden, seed=seed, progress=False, **options)
    seconds = time.perf_counter() - began
    return fit.error, np.sum((fit.predict(problem.x_test) - problem.y_test) ** 2), seconds
