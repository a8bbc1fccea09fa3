"""What a worker does: take one batch of starts to its results, on a device of its own machine."""

import collections
import contextlib
import multiprocessing
import os
import socket
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

import jaxsing
from jaxsing.basins.census import Sightings, join, sight
from jaxsing.basins.fates import Fates, find_fates
from jaxsing.basins.plan import Plan, make_plan
from jaxsing.basins.programs import compile_programs
from jaxsing.basins.queues import take
from jaxsing.dynamics.problem import Lesson, Problem, make_problem
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.span import project, project_teacher, reduced_inputs
from jaxsing.landscape.hardware import Hardware, all_hardware, host
from jaxsing.landscape.task import Outline, Task
from jaxsing.network.order import LAYERS, from_layers, from_rows, host_rows
from jaxsing.singular.labelled import named_layers
from jaxsing.singular.setting import outside_teacher

_batches_on: collections.Counter[Hardware] = collections.Counter()
_choosing = threading.Lock()
_instead_of: dict[Plan, Plan] = {}  # The plans that a GPU had no room for, and smaller ones.
_make_problem = jax.jit(make_problem)


class Job(NamedTuple):
    """What all batches of a sweep share."""

    units: int
    task: Task
    teacher: Float[np.ndarray, "m n+1"]  # With `many_teachers`, just the first.
    many_teachers: bool
    kind: type[Rule]
    settings: tuple[Any, Any, Any]  # From `checked_settings`.
    solver: Any
    t_end: float | None
    max_steps: int
    hardware: list[Hardware] | None  # With `None`, each worker uses all that it has.
    version: str = jaxsing.__version__

    @property
    def reduced_inputs(self) -> int | None:
        """The inputs that the flow runs on, if those are fewer than the networks have."""
        units, inputs = self.task.teacher_form.sizes(self.teacher.shape)
        needed = reduced_inputs(self.task, self.units, units, inputs)
        return needed if needed < inputs else None

    def plan(self, hardware: Hardware) -> Plan:
        """Its layout on this device."""
        units, inputs = self.task.teacher_form.sizes(self.teacher.shape)
        shape = (self.units, units, self.reduced_inputs or inputs, Outline.of(self.task))
        return make_plan(*shape, self.many_teachers, hardware)


class Survey(NamedTuple):
    """A worker's answer to a job: the problem with its defaults, and the sizes that suit it."""

    problem: Problem
    plan: Plan  # With no device in it, because a device cannot be sent.


class Batch(NamedTuple):
    """Some consecutive starts."""

    first: int  # In the flattened batch of the sweep.
    weights: Float[np.ndarray, "starts k n+1"]
    rates: Float[np.ndarray, "2 starts"]
    teacher_number: Int[np.ndarray, " starts"]
    teachers: Float[np.ndarray, "starts m n+1"] | None


class Finished(NamedTuple):
    """The results of a batch, with the starts first. `seen` stands for the attractors."""

    first: int
    results: dict[str, np.ndarray]
    seen: Sightings
    worker: tuple[str, int, int]


def survey(job: Job) -> Survey:
    """Complete the problem here, so that it is the same as if the sweep had begun here."""
    with _least_busy(job) as hardware:
        plan, teacher = job.plan(hardware), job.teacher
        if job.reduced_inputs:
            teacher = project_teacher(job.task, teacher, job.reduced_inputs)
        # A GPU takes several milliseconds over the teacher's SVD.
        with (host() or hardware).context():
            problem = jax.device_get(_make_problem(job.task, teacher, *job.settings))
    if job.many_teachers and np.isnan(job.settings[1]):
        problem = problem._replace(target_loss=np.float64(np.nan))
    return Survey(problem, plan._replace(hardware=hardware._replace(device=None)))


def run_batch(job: Job, problem: Problem, batch: Batch) -> Finished:
    """Take the starts to their ends."""
    if not job.reduced_inputs:
        return _run(job, problem, batch)
    teacher = job.teacher if batch.teachers is None else batch.teachers
    teacher, weights, span = project(job.task, teacher, batch.weights)
    reduced = batch._replace(weights=weights, teachers=None if batch.teachers is None else teacher)
    finished, form = _run(job, problem, reduced), job.task.form
    layers = {name: finished.results.get(f"final_{name}") for name in LAYERS}
    final = span.lift(host_rows(from_layers(form.activation, **layers)))
    return finished._replace(
        results=finished.results | named_layers("final", from_rows(final, form))
    )


def _run(job: Job, problem: Problem, batch: Batch) -> Finished:
    lessons = None
    if batch.teachers is not None:
        _, first, which = np.unique(batch.teacher_number, return_index=True, return_inverse=True)
        outside = np.asarray(outside_teacher(job.task, batch.teachers[first]))[which]
        lessons = Lesson(*(_starts_last(array) for array in (batch.teachers, outside)))
    queue = (lessons, _starts_last(batch.weights), batch.rates)
    with _least_busy(job) as hardware:
        parts = _in_parts(job, job.plan(hardware), problem, queue)
    seen, done = [], 0
    for fates in parts:
        numbers = batch.teacher_number[done : done + len(fates.outcome)]
        seen.append(sight(fates, batch.first + done, numbers))
        done += len(numbers)
    worker = (socket.gethostname(), os.getpid(), threading.get_ident())
    if len(parts) == 1:
        return Finished(batch.first, parts[0].results, seen[0], worker)
    results = jax.tree.map(
        lambda *pieces: np.concatenate(pieces), *(fates.results for fates in parts)
    )
    return Finished(batch.first, results, join(seen), worker)


def _in_parts(job: Job, plan: Plan, problem: Problem, queue: tuple) -> list[Fates]:
    """There is one part, unless this device holds less than the one that the batch was cut for."""
    if plan in _instead_of:
        return _in_parts(job, _instead_of[plan], problem, queue)
    policy = (job.t_end, job.max_steps, job.kind.slow_time(float(problem.damping)))
    firsts = range(0, queue[1].shape[-1], plan.capacity)
    parts: list[tuple[Any, Any, Any]] = [take(queue, slice(i, i + plan.capacity)) for i in firsts]
    try:
        programs = compile_programs(plan, job.kind, job.solver)
        return [find_fates(programs, problem, *own, *policy) for own in parts]
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if plan.hardware.on_cpu or "RESOURCE_EXHAUSTED" not in str(error):
            raise
    _instead_of[plan] = plan.smaller()
    return _in_parts(job, plan, problem, queue)


def _starts_last(array: np.ndarray) -> Any:
    return np.moveaxis(array, 0, -1)


@contextlib.contextmanager
def _least_busy(job: Job) -> Iterator[Hardware]:
    if job.hardware is None:
        _check_worker(job)
    choices = job.hardware or all_hardware()
    with _choosing:
        hardware = min(choices, key=_batches_on.__getitem__)
        _batches_on[hardware] += 1
    try:
        with hardware.context():
            yield hardware
    finally:
        with _choosing:
            _batches_on[hardware] -= 1


def _check_worker(job: Job) -> None:
    if job.version != jaxsing.__version__:
        raise ValueError(
            f"a worker has jaxsing {jaxsing.__version__}, and the sweep began with {job.version}"
        )
    if type(multiprocessing.current_process()).__name__ == "ForkProcess":
        raise ValueError(
            "executor's workers were forked, and JAX would hang in them; "
            "give it mp_context=multiprocessing.get_context('spawn')"
        )
