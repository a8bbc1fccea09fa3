"""Gather the blocks of a sweep into its result: in memory, in a store, or in both."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.batch import Job, Survey
from jaxsing.basins.blocks import Shape, blocks_of
from jaxsing.basins.census import Census
from jaxsing.basins.dispatch import Computed, Inputs, compute, local_workers
from jaxsing.basins.plan import Plan
from jaxsing.basins.result import result_layout
from jaxsing.basins.variables import attractor_variables
from jaxsing.dynamics.span import lift_limits
from jaxsing.landscape.pools import in_threads
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP

if TYPE_CHECKING:
    from jaxsing.basins.store.journal import Journal

Layout = dict[str, tuple[Any, Shape]]

_MOST_BYTES_KEPT = 2**26  # A larger result that has a store stays there.
_WRITERS = 4  # Threads. It takes a few to keep up with a GPU or a cluster.


def results_in_memory(job: Job, plan: Plan, starts: MLP, *, stored: bool) -> Layout:
    """Those to hold: all or none. Refuse a sweep that does not fit."""
    count, layout = math.prod(starts.batch_shape), result_layout(starts)
    size = count * sum(np.dtype(dtype).itemsize * math.prod(own) for dtype, own in layout.values())
    large = size > _MOST_BYTES_KEPT
    working = local_workers(job, plan, count) * plan.workspace if _is_on_host(job, plan) else 0
    try:
        require_memory(f"a sweep of {count:,} starts", working + (0 if stored and large else size))
    except MemoryError as error:
        raise MemoryError(f"{error}{'; give it a store' * (large and not stored)}") from None
    return {} if stored and large else layout


def gather(
    job: Job,
    surveyed: Survey,
    inputs: Inputs,
    executor: Executor | None,
    progress: Callable[[int], Any],
    block: Shape,
    kept: Layout,
    journal: "Journal | None",
) -> tuple[dict[str, np.ndarray], Attractors]:
    """Compute the blocks that `journal` lacks. Give the `kept` results, and the attractors."""
    starts, census = inputs.starts, Census(job.task.form.flips)
    shape, count = starts.batch_shape, math.prod(starts.batch_shape)
    writers = 1 if _is_on_host(job, surveyed.plan) else _WRITERS
    results: dict[str, Any] = {
        name: np.empty((count, *own), dtype) for name, (dtype, own) in kept.items()
    }

    def take(computed: Computed) -> None:
        found = computed.results | {"attractor": census.add(computed.seen)}
        for name, whole in results.items():
            if computed.block.size == count:
                results[name] = np.require(found[name], whole.dtype, "W")
            else:
                whole[computed.block.first :][: computed.block.size] = found[name]

    done: dict[int, int] = {}
    if journal is not None:
        block = journal.block
        for computed in journal.recover():
            take(computed)
            done[computed.block.number] = computed.block.size
            progress(computed.block.size)
        if sum(done.values()) < count:
            journal.begin()
    todo = (part for part in blocks_of(shape, block) if part.number not in done)
    with contextlib.ExitStack() as stack:  # So that no thread outlives an error.
        fresh = stack.enter_context(
            contextlib.closing(compute(job, surveyed, inputs, executor, progress, todo))
        )
        if journal is not None:
            fresh = stack.enter_context(
                contextlib.closing(in_threads(journal.write, fresh, writers))
            )
        for computed in fresh:
            take(computed)

    found, final = census.close()
    attractors = _as_given(job, inputs.teachers, found)
    if journal is not None:
        journal.finish(
            attractor_variables(attractors, starts), lambda seen: final[census.add(seen)]
        )
    if kept:
        for part in blocks_of((count,)):
            results["attractor"][part.region] = final[results["attractor"][part.region]]
    return {name: a.reshape(shape + a.shape[1:]) for name, a in results.items()}, attractors


def _is_on_host(job: Job, plan: Plan) -> bool:
    return job.hardware is not None and plan.hardware.on_cpu


def _as_given(job: Job, teachers: np.ndarray, found: Attractors) -> Attractors:
    """Limits are compared on as few inputs as will do, each with a size of 1."""
    inner, spread = found.inner, job.task.spread()
    if job.reduced_inputs:
        own = teachers.reshape(-1, *job.teacher.shape)[found.teacher if job.many_teachers else 0]
        inner = lift_limits(job.task, own, inner)
    return dataclasses.replace(found, inner=inner if spread is None else inner / spread)
