"""The runs behind the figures and tables. Each is made once, when it is first needed."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

import jaxsing as js

T_END = 6000.0  # The paper gives no end time. Its two tables match at this one.
LONG_TIME = 1e7
TARGET_LOSS = 2e-4  # Half the plateau's loss.
NOISE = 0.05
PAIR: dict[str, Any] = {"pair": (1, 2), "singularity": "opposite"}

_BATCH_SAMPLES = 200


@dataclasses.dataclass(frozen=True)
class Experiments:
    """The paper's experiments. Pairs are in the order Table 1, Table 2.

    Attributes:
        data_sets: How many sets of samples the batch and the online experiment each draw.
        seed: That of the first set. The others count up from it.
    """

    data_sets: int
    seed: int

    @cached_property
    def tables(self) -> list[js.Run]:
        """The averaged flow, as far as the paper follows it."""
        return [_flow(start, T_END) for start in _starts()]

    @cached_property
    def extended(self) -> list[js.Run]:
        """The same, until both are solved."""
        return [_flow(start, LONG_TIME) for start in _starts()]

    @cached_property
    def neighbours(self) -> list[js.Run]:
        """Five more starts for Figure 3, whose own the paper does not give."""
        starts = js.grid(js.guo.table_1_start(), w2=[-0.85, -0.8, -0.7, -0.6, -0.5])
        return [_flow(starts[index], T_END) for index in range(5)]

    @cached_property
    def rules(self) -> dict[str, js.Run]:
        """Each rule from Table 1's start."""
        start = js.guo.table_1_start()
        others = {rule: _flow(start, LONG_TIME, rule) for rule in ("natural", "bpwa")}
        return {"gradient": self.extended[0], **others}

    @cached_property
    def line(self) -> js.SingularLine:
        """The singular line on which Table 1's run stalls."""
        return js.singular_line(js.guo.teacher(), js.merge(self.tables[0].final))

    @cached_property
    def reduction(self) -> js.ReducedRun:
        """The full flow beside the line of a teacher whose H is small enough for a reduction."""
        teacher = js.MLP([[1.2, 0.1], [1.2, -0.1]], [0.5, 0.5])
        line = js.singular_line(teacher, js.merge(teacher))
        return js.reduced_flow(line, z=0.5, u=0.05, t_end=1e4)

    @cached_property
    def batch(self) -> list[js.Training]:
        """Section 5.2. The paper's η = 0.005 multiplies the sum over the set, not the mean."""
        options = {"data": _BATCH_SAMPLES, "batch_size": "all", "rate": 0.005 * _BATCH_SAMPLES}
        return [self._sgd(start, steps=8000, **options) for start in _starts()]

    @cached_property
    def online(self) -> js.Training:
        """Section 5.3, read as 200 passes over the set."""
        return self._sgd(js.guo.table_1_start(), data=15_000, epochs=200, rate=0.05)

    @cached_property
    def escape_times(self) -> np.ndarray:
        """The first record of each online run below the target loss, or `inf`."""
        return np.where(self.online.loss < TARGET_LOSS, self.online.t[None], np.inf).min(1)

    def _sgd(self, start: js.MLP, **options: Any) -> js.Training:
        seeds = range(self.seed, self.seed + self.data_sets)
        return js.sgd(start, js.guo.teacher(), noise=NOISE, seed=seeds, points=400, **options)


def final_h(runs: js.Training) -> np.ndarray:
    """h at the end of each run."""
    return np.asarray(js.coordinates(runs.final, **PAIR).h)


def _starts() -> list[js.MLP]:
    return [js.guo.table_1_start(), js.guo.table_2_start()]


def _flow(start: js.MLP, t_end: float, rule: str = "gradient") -> js.Run:
    return js.flow(start, js.guo.teacher(), t_end, rule=rule, tol=1e-11, target_loss=TARGET_LOSS)
