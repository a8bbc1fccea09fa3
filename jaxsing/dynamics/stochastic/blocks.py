"""Carry every run of `sgd` through the compiled loop, a block and a short stretch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsing.dynamics.stochastic.batches import Layout
from jaxsing.dynamics.stochastic.descent import Task, programs
from jaxsing.landscape.pools import in_threads
from jaxsing.network.memory import require_memory
from jaxsing.network.pace import Pace

_LARGEST_WEIGHT = 1e100  # Not far above, the loss overflows.
_FIRST_STRETCH = 2**13  # Steps × samples × units.
_MOST_BLOCKS = 16  # For each worker, that are under way at once.
_WORKSPACE = 2**26  # Bytes for each worker's blocks, if it has more than one.


class Starts(NamedTuple):
    """What is particular to each run."""

    weights: Float[np.ndarray, "runs k n+1"]
    rates: Float[np.ndarray, "runs 3"]  # η, and the shares of it for the inner and outer weights.
    seeds: Int[np.ndarray, " runs"]


def train(
    layout: Layout,
    optimizer: Any,
    task: Task,
    starts: Starts,
    progress: Callable[[int], Any] | None,
) -> tuple[Int[np.ndarray, " points"], Sequence[np.ndarray], Float[np.ndarray, " runs"]]:
    """The recorded steps, the `Records` with the runs first, and the step of each divergence."""
    count, k, width = starts.weights.shape
    lanes, workers = math.prod(layout.lanes), layout.hardware.workers
    step = np.unique(np.asarray(task.stops))
    steps, points = int(step[-1]), len(step)
    workspace = layout.table_bytes + 8 * lanes * k * width * (3 * len(task.stops) + 8 * layout.tile)
    at_once = workers * min(max(1, _WORKSPACE // workspace), _MOST_BLOCKS)
    require_memory(
        f"{points:,} records of {count:,} runs",
        8 * count * points * (k * width + 4) + min(at_once, -(-count // lanes)) * workspace,
    )
    records = [np.empty((count, points, *row)) for row in [(k, width), (), ()]]
    diverged = np.empty(count)
    begin, advance = programs(layout)

    def stretches(first: int) -> Iterator[int]:
        """Run one block, and yield the steps that its runs took in each stretch."""
        runs = min(lanes, count - first)
        # Spare lanes repeat the last run.
        chosen = np.minimum(first + np.arange(lanes), count - 1).reshape(layout.lanes)
        inputs = (np.moveaxis(a[chosen], 0, -1) if layout.lanes else a[chosen] for a in starts)
        block, state = begin(optimizer, task, *inputs)
        done, pace = 0, Pace(_FIRST_STRETCH // (layout.batch * k))
        while True:
            with pace.stretch() as length:
                until = min(done + length, steps)
                state = advance(optimizer, task, block, state, np.int64(until))
                if until == steps or np.isfinite(np.asarray(state.learner.diverged)).all():
                    break
            yield (until - done) * runs
            done = until
        rows = slice(first, first + runs)
        for whole, part in zip(records, state.records, strict=True):
            whole[rows] = runs_first(part)[:runs, :points]
        diverged[rows] = runs_first(state.learner.diverged)[:runs]
        _tidy(step, [whole[rows] for whole in records], diverged[rows])
        yield (steps - done) * runs

    def runs_first(array: jax.Array) -> np.ndarray:
        return np.moveaxis(np.asarray(array), -1, 0) if layout.lanes else np.asarray(array)[None]

    def resume(job: Iterator[int]) -> tuple[Iterator[int], int | None]:
        with layout.hardware.context():
            return job, next(job, None)

    firsts = range(0, count, lanes)
    for wave in range(0, len(firsts), at_once):
        jobs = [stretches(first) for first in firsts[wave : wave + at_once]]
        while jobs:
            for job, taken in in_threads(resume, iter(jobs.copy()), workers):
                if taken is None:
                    jobs.remove(job)
                elif progress is not None:
                    progress(taken)
    return step, records, diverged


def _tidy(step: np.ndarray, records: list[np.ndarray], diverged: np.ndarray) -> None:
    """Turn sums of errors into means, and blank each run from where it diverged, in place."""
    weights, _, errors = records
    errors /= np.maximum(np.diff(step, prepend=0), 1)
    # The loop watches the output weights. An optimiser can also blow up the inner ones alone.
    broken = ~(np.abs(weights) <= _LARGEST_WEIGHT).all((2, 3))
    np.minimum(diverged, np.where(broken, step, np.inf).min(1), out=diverged)
    for part in records:
        part[step >= diverged[:, None]] = np.nan
