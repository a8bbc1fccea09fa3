"""A run as samples on the host. A flow can be sampled again, as finely as a question needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsing.dynamics.run import Run
from jaxsing.landscape.exact import loss
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows

_BATCH = 64  # Batches have one size, so that they compile once.
_LOSS_STEP = 0.04  # The most that log L may change between two samples,
_WEIGHT_STEP = 0.02  # and an output weight, over the size of all of them.
_TIME_STEP = 0.2  # The most that log t may change, once anything has moved.
_JUMP = 0.05  # Of the farthest that any weight moves.
_FAINT = 1e-10  # Of the first loss. The weights do not move visibly below that.
_MOST_PIECES = 8
_MOST_ROUNDS = 64  # Enough to come down from t = 1e100, and then to close in on a jump.


class Trace(NamedTuple):
    """The samples of one run, in order of time."""

    t: Float[np.ndarray, " points"]
    loss: Float[np.ndarray, " points"]
    weights: Float[np.ndarray, "points k n+1"]

    @property
    def outer(self) -> Float[np.ndarray, "points k"]:
        """The output weights."""
        return self.weights[..., -1]

    def pick(self, index: Any) -> "Trace":
        """Some of the samples."""
        return Trace(*(values[index] for values in self))

    def around(self, t: float) -> tuple[float, float]:
        """The ends of the interval that holds `t`, widened by one sample on each side."""
        after = int(np.searchsorted(self.t, t))
        return self.t[max(after - 2, 0)], self.t[min(after + 1, len(self.t) - 1)]


def saved(t: Any, losses: Any, students: MLP) -> Trace:
    """The samples that a run kept, as far as it got."""
    return _finite(Trace(np.asarray(t), np.asarray(losses), host_rows(students)))


def in_batches(function: Callable[[np.ndarray], tuple], values: np.ndarray) -> list[np.ndarray]:
    """Apply `function` along the first axis of `values`, in batches that all have one shape."""
    index = np.arange(len(values) + -len(values) % _BATCH).clip(max=len(values) - 1)
    parts = jax.device_get([function(values[batch]) for batch in index.reshape(-1, _BATCH)])
    return [np.concatenate(result)[: len(values)] for result in zip(*parts, strict=True)]


def sample(run: Run, times: Float[np.ndarray, " times"]) -> Trace:
    """A flow at any times within it."""
    teacher = run.teacher

    def evaluate(batch: np.ndarray) -> tuple:
        students = run.at(batch)
        return loss(students, teacher, **run.task.options), host_rows(students)

    return _finite(Trace(times, *in_batches(evaluate, times)))


def zoom(run: Run, low: float, high: float) -> Trace:
    """A flow at evenly spaced times."""
    return sample(run, np.unique(np.linspace(low, high, _BATCH)))


def resolved(run: Run, floor: float) -> Trace:
    """A flow at times that follow its motion, down to the loss `floor`, whatever it saved."""
    times = np.unique([0, *float(run.t_final) * np.geomspace(1e-4, 1, _BATCH - 1)])
    return _filled_in(run, sample(run, times), floor)


def followed(run: Run) -> Trace:
    """The saved samples. If the weights jump between two, as in a late escape, there are more."""
    trace = saved(run.t, run.loss, run.students)
    jump = np.abs(np.diff(trace.weights, axis=0)).max(initial=0)
    if not jump or jump <= _JUMP * np.ptp(trace.weights, axis=0).max():
        return trace
    return _filled_in(run, trace, _FAINT * trace.loss[0] + np.finfo(float).tiny)


def _filled_in(run: Run, trace: Trace, floor: float) -> Trace:
    """`trace`, with more samples wherever too much happens between two of them."""
    for _ in range(_MOST_ROUNDS):
        times = np.setdiff1d(_missing_times(trace, floor), trace.t)
        if not len(times):
            break
        trace = Trace(*map(np.concatenate, zip(trace, sample(run, times), strict=True)))
        trace = trace.pick(np.argsort(trace.t))
    return trace


def first_root(trace: Trace, function: Callable[[Trace], np.ndarray], run: Run | None) -> float:
    """When `function` first changes sign within `trace`. Given the flow, look closer twice."""
    for closer in (True, True, False):
        values = function(trace)
        changed = np.sign(values) != np.sign(values[0])
        if not changed.any():  # The root is at an end, and rounding has moved it just outside.
            return float(trace.t[np.abs(values).argmin()])
        after = int(changed.argmax())
        (low, high), (before, behind) = (
            trace.t[after - 1 : after + 1],
            values[after - 1 : after + 1],
        )
        if run is None or not closer:
            break
        trace = zoom(run, low, high)
    return float(low + (high - low) * before / (before - behind))


def _missing_times(trace: Trace, floor: float) -> Float[np.ndarray, " times"]:
    """Times that divide each interval over which too much happens."""
    if len(trace.t) < 2:
        return np.empty(0)
    size = np.maximum(np.abs(trace.outer).sum(1), np.finfo(float).tiny)
    motion = np.maximum(
        np.abs(np.diff(np.log(np.maximum(trace.loss, floor)))) / _LOSS_STEP,
        np.abs(np.diff(trace.outer, axis=0)).max(1) / (size[1:] + size[:-1]) * 2 / _WEIGHT_STEP,
    )
    # The first interval starts at 0, so it is divided on a logarithmic axis.
    early = trace.t[1] * np.exp(-_TIME_STEP * np.arange(1, _BATCH)) if motion[0] > 0.1 else []
    pieces = np.ceil(np.minimum(motion, _MOST_PIECES)).astype(int)
    later = [
        np.linspace(trace.t[index], trace.t[index + 1], pieces[index] + 1)[1:-1]
        for index in np.flatnonzero(pieces[1:] > 1) + 1
    ]
    return np.concatenate([early, *later])


def _finite(trace: Trace) -> Trace:
    return trace.pick(np.isfinite(trace.loss) & np.isfinite(trace.weights).all((1, 2)))
