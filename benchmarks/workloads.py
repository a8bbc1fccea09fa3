"""The sweeps that are timed, and the accuracy that every entrant must reach on them."""

from typing import NamedTuple

import numpy as np

import jaxsing as js


class Workload(NamedTuple):
    """Error is the largest difference in any weight from a run at `REFERENCE_TOL`."""

    teacher: js.MLP
    starts: js.MLP
    t_end: float
    median_error: float
    percentile: int
    percentile_error: float
    rule: str = "gradient"

    def is_met(self, errors: np.ndarray) -> bool:
        """Whether these errors are small enough."""
        median, tail = self.summary(errors)
        return median <= self.median_error and tail <= self.percentile_error

    def summary(self, errors: np.ndarray) -> tuple[float, float]:
        """The median and the tail of the errors. A run that did not finish counts as infinite."""
        errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
        median, tail = np.percentile(errors, [50, self.percentile], method="nearest")
        return float(median), float(tail)


REFERENCE_TOL = 1e-12
# The natural gradient has done its work by t = 20. A later end would handicap explicit solvers.
_END_FOR_RULE = {"bpwa": 6000, "natural": 20}


def make_workload(name: str, seed: int) -> Workload:
    """A, B, C4 or C8, or A's starts under another rule or with another activation."""
    if name in _END_FOR_RULE:
        return make_workload("A", seed)._replace(t_end=_END_FOR_RULE[name], rule=name)
    if name in ("relu", "tanh"):
        teacher, starts, *_ = like = make_workload("A", seed)
        # A ReLU unit with a negative output weight often dies, and no peer could step past that.
        outer = abs(starts.outer) if name == "relu" else starts.outer
        students = js.MLP(starts.inner, outer, activation=name)
        return like._replace(
            teacher=js.MLP(teacher.inner, teacher.outer, activation=name),
            starts=students if name == "relu" else students[:4096],
        )
    if name in ("A", "B"):
        starts = js.random_starts(65_536, 2, 2, seed=seed)
        return Workload(js.guo.teacher(), starts, 6000 if name == "A" else 1e8, 1e-6, 99, 1e-4)
    size = int(name[1:])
    teacher = js.random_starts(1, size, size, seed=seed + 1000)[0]
    return Workload(teacher, js.random_starts(2048, size, size, seed=seed), 1e4, 1e-5, 95, 1e-3)


def default_map(size: int = 512) -> js.MLP:
    """The starts of workload D, which are those of `jaxsing sweep`."""
    values = np.linspace(-1.5, 1.5, size)
    return js.grid(js.guo.table_1_start(), w1=values, w2=values)
