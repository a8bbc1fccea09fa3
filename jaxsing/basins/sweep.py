"""The averaged learning of many students at once."""

import contextlib
import math
import os
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from jaxsing.basins.arguments import checked_executor, checked_sweep_solver, result_shape
from jaxsing.basins.axes import batch_axes
from jaxsing.basins.batch import Job, survey
from jaxsing.basins.blocks import block_shape
from jaxsing.basins.deferred import Deferred, broadcast, most_at_once
from jaxsing.basins.dispatch import Inputs
from jaxsing.basins.gather import gather, results_in_memory
from jaxsing.basins.result import Basins
from jaxsing.basins.store.identity import made_from
from jaxsing.basins.variables import RATES, sweep_variables
from jaxsing.dynamics.arguments import (
    checked_rates,
    checked_rule,
    checked_settings,
    checked_time,
    rule_settings,
)
from jaxsing.landscape.arguments import checked_task
from jaxsing.landscape.hardware import all_hardware
from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows
from jaxsing.singular.labelled import attributes_of


def sweep(
    students: MLP,
    teacher: Any,
    t_end: Any = None,
    *,
    rule: str = "gradient",
    rate: Any = 1.0,
    damping: Any = None,
    covariance: Any = None,
    weight_decay: Any = 0.0,
    tol: Any = 1e-6,
    solver: Any = None,
    target_loss: Any = None,
    max_steps: int = 20_000,
    axes: dict[str, Any] | None = None,
    store: str | os.PathLike | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: Callable[[int], Any] | None = None,
) -> Basins:
    """Integrate the averaged learning from many starts, and say where each one ends.

    It uses every core, or every GPU if JAX has any.

    Args:
        students: The starts, as one `MLP` with leading axes. See `grid`, `plane` and
            `random_starts`.
        teacher: The network that they learn, a batch of them that broadcasts against the starts,
            or a data set `(x, y)`.
        t_end: When to stop. With `None`, each start runs until its fate is known.
        rule: `"gradient"`, `"natural"` or `"bpwa"`. See `flow`.
        rate: η. A tuple is `(inner, outer)`, so `(1, 0)` freezes the output weights. An array
            broadcasts against the starts.
        damping: λ: by default 1e-6 for the natural gradient, and 5e-14 for the ridge of BPWA.
        covariance: Of the Gaussian inputs, in place of I.
        weight_decay: As in `loss`, which then includes it.
        tol: The error allowed in each step, relative and absolute.
        solver: Any diffrax solver, to run under `vmap`. The default is far faster.
        target_loss: The loss that `hitting_time` refers to. The default is 1e-6 of the
            teacher's mean square.
        max_steps: A start that needs more is `UNDECIDED`.
        axes: The name and the values of each batch axis. Those of a `grid` are found without it.
        store: A Zarr store to write blocks to as they finish. The same call resumes it after any
            interruption, and memory does not grow with the sweep.
        overwrite: Replace a store that was made with other settings, where it would be refused.
        executor: Any `concurrent.futures.Executor`, such as a Dask client's, to do the work.
        progress: Called with the number of starts in each batch that finishes.

    >>> import jaxsing as js
    >>> basins = js.sweep(js.grid(js.guo.table_1_start(), w2=[-1.08, -0.9]), js.guo.teacher(), 6000)
    >>> [js.Outcome(code).name for code in basins.outcome]
    ['PLATEAU', 'MOVING']
    """
    known = () if isinstance(students, Deferred) else students
    numbers = (t_end, rate, damping, covariance, weight_decay, tol, target_loss)
    if is_traced((known, teacher, numbers)):
        raise TypeError("sweep cannot run under jit, vmap or grad; use flow there")
    task, teacher = checked_task(
        students, teacher, covariance, weight_decay, name="students", many_teachers=True
    )
    kind = checked_rule(rule, task)
    rates = [np.asarray(part) for part in checked_rates(rule, rate)]
    shape, teachers = result_shape(students, teacher, rates), host_rows(teacher)
    inputs = Inputs(broadcast(students, shape), (rates[0], rates[1]), teachers)
    named_axes = None if axes is None else dict(batch_axes(inputs.starts, axes))
    executor = checked_executor(executor)
    job = Job(
        units=students.units,
        task=task,
        teacher=teachers[(0,) * len(teacher.batch_shape)],
        many_teachers=math.prod(teacher.batch_shape) > 1,
        kind=kind,
        settings=checked_settings(rule, tol, target_loss, damping),
        solver=checked_sweep_solver(solver),
        t_end=None if t_end is None else float(checked_time("t_end", t_end)),
        max_steps=whole_number("max_steps", max_steps),
        hardware=all_hardware() if executor is None else None,
    )
    surveyed = survey(job) if executor is None else executor.submit(survey, job).result()
    problem, plan = surveyed
    settings = {
        "t_end": job.t_end,
        **rule_settings(rule, problem),
        "tol": float(problem.tol),
        "solver": "Rodas5P" if solver is None else type(solver).__name__,
        "target_loss": None if np.isnan(problem.target_loss) else float(problem.target_loss),
        "max_steps": job.max_steps,
    }

    report = progress or (lambda _: None)
    kept = results_in_memory(job, plan, inputs.starts, stored=store is not None)
    block = block_shape(shape, min(plan.block, most_at_once(students)))
    with contextlib.ExitStack() as stack:
        journal = None
        if store is not None:
            # Imported here because zarr is slow to load.
            from jaxsing.basins.store.opening import open_journal
            from jaxsing.basins.store.reading import open_basins

            path, found = Path(store).expanduser(), batch_axes(inputs.starts, named_axes)
            variables = sweep_variables(found, students, task, teacher, inputs.rates)
            attributes = attributes_of("sweep", task, settings)
            attributes["made_from"] = made_from(students, job, inputs, found, settings)
            opened = open_journal(path, variables, attributes, found, block, overwrite)
            journal = stack.enter_context(opened)
        arrays, attractors = gather(job, surveyed, inputs, executor, report, block, kept, journal)
    arrays = (arrays or dict(open_basins(path).arrays)) | dict(zip(RATES, rates, strict=True))
    learned = teacher if task.data is None else task.data
    covariance = None if task.covariance is None else np.asarray(task.covariance)
    return Basins(
        arrays, attractors, inputs.starts, learned, settings, named_axes, covariance=covariance
    )
