"""Hand the blocks of a sweep to workers in batches, and put their results together again."""

import bisect
import functools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.basins.batch import Batch, Finished, Job, Survey, run_batch
from jaxsing.basins.blocks import Block, cut
from jaxsing.basins.census import Sightings, join
from jaxsing.basins.deferred import rows_of
from jaxsing.basins.plan import Plan
from jaxsing.landscape.pools import as_finished, in_threads
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows

# An executor does not say how many workers it has. So it gets a few batches for each one that
# has answered, which keeps them all busy and the memory flat.
_FIRST_BATCHES, _BATCHES_FOR_EACH, _MOST_BATCHES = 32, 3, 8192
_SHARES = 256  # A small sweep is cut into up to this many batches, for any size of cluster.


class Inputs(NamedTuple):
    """What differs from start to start. The rest broadcast against `starts`."""

    starts: MLP
    rates: tuple[np.ndarray, np.ndarray]
    teachers: Float[np.ndarray, "*batch m n+1"]


class Computed(NamedTuple):
    """A block with all of its results, flattened. `seen` stands for the attractors."""

    block: Block
    starts: MLP | None  # None for one that was already stored.
    results: dict[str, np.ndarray]
    seen: Sightings


class _Open(NamedTuple):
    block: Block
    starts: MLP
    batches: int
    finished: list[Finished]


def local_workers(job: Job, plan: Plan, count: int) -> int:
    """The threads that a sweep of this many starts uses on this machine."""
    devices, hardware = len(job.hardware or ()), plan.hardware
    # Cores share even a small sweep. A GPU would only take its parts in turn.
    if hardware.on_cpu:
        return min(max(hardware.workers, devices), math.ceil(count / plan.lanes))
    return min(hardware.workers * devices, math.ceil(count / plan.capacity))


def compute(
    job: Job,
    surveyed: Survey,
    inputs: Inputs,
    executor: Executor | None,
    progress: Callable[[int], Any],
    blocks: Iterable[Block],
) -> Generator[Computed, None, None]:
    """Each block as it is finished, by the executor or else by threads on this machine."""
    shape, task = inputs.starts.batch_shape, functools.partial(run_batch, job, surveyed.problem)
    count, plan = math.prod(shape), surveyed.plan
    workers: set[tuple] = set()
    if executor is None:
        threads = local_workers(job, plan, count)
        most = min(plan.capacity, math.ceil(count / threads))
    else:
        most = min(plan.capacity, max(count // _SHARES, plan.least_sent))
    teacher_shape = inputs.teachers.shape[:-2]
    teacher_numbers = np.arange(math.prod(teacher_shape)).reshape(teacher_shape)
    opened: list[_Open] = []

    def batches() -> Iterator[Batch]:
        for block in blocks:
            weights, numbers = rows_of(inputs.starts, block), cut(teacher_numbers, shape, block)
            rates = np.stack([cut(rate, shape, block) for rate in inputs.rates])
            teachers = cut(inputs.teachers, shape, block, 2) if job.many_teachers else None
            size = math.ceil(block.size / math.ceil(block.size / most))
            parts = [slice(first, first + size) for first in range(0, block.size, size)]
            opened.append(_Open(block, from_rows(weights, job.task.form), len(parts), []))
            for part in parts:
                own = None if teachers is None else teachers[part]
                yield Batch(
                    block.first + part.start, weights[part], rates[:, part], numbers[part], own
                )

    def most_batches() -> int:
        return min(max(_FIRST_BATCHES, _BATCHES_FOR_EACH * len(workers)), _MOST_BATCHES)

    if executor is None:
        answers = in_threads(task, batches(), threads)
    else:
        answers = as_finished(executor, task, batches(), most_batches)
    try:
        for answer in answers:
            workers.add(answer.worker)
            place = bisect.bisect(opened, answer.first, key=lambda entry: entry.block.first) - 1
            opened[place].finished.append(answer)
            progress(len(answer.seen.cell_of_start))
            if len(opened[place].finished) == opened[place].batches:
                yield _assemble(opened.pop(place))
    finally:
        answers.close()


def _assemble(entry: _Open) -> Computed:
    answers = sorted(entry.finished, key=lambda answer: answer.first)
    if len(answers) == 1:
        return Computed(entry.block, entry.starts, answers[0].results, answers[0].seen)
    results = {
        name: np.concatenate([answer.results[name] for answer in answers])
        for name in answers[0].results
    }
    return Computed(entry.block, entry.starts, results, join([answer.seen for answer in answers]))
