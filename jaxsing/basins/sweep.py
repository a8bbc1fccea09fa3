"""The averaged learning of many students at once."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsing.basins.attractors import Census, Sightings, sight
from jaxsing.basins.fates import find_fates
from jaxsing.basins.plan import make_plan
from jaxsing.basins.programs import compile_programs
from jaxsing.basins.result import PER_START, Basins
from jaxsing.dynamics.problem import (
    checked_rates,
    checked_rule,
    checked_settings,
    checked_time,
    make_problem,
    rule_settings,
)
from jaxsing.landscape.exact import check_networks
from jaxsing.landscape.hardware import in_threads
from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows


def sweep(
    students: MLP,
    teacher: MLP,
    t_end: Any = None,
    *,
    rule: str = "gradient",
    rate: Any = 1.0,
    damping: Any = None,
    tol: Any = 1e-6,
    solver: Any = None,
    target_loss: Any = None,
    max_steps: int = 20_000,
    progress: Callable[[int], Any] | None = None,
) -> Basins:
    """Integrate the averaged learning from many starts, and say where each one ends.

    It uses every core, or the GPU if JAX has one.

    Args:
        students: The starts, as one `MLP` with leading axes. See `grid`, `plane` and
            `random_starts`.
        teacher: The network that they learn.
        t_end: When to stop. With `None`, each start runs until its fate is known.
        rule: `"gradient"`, `"natural"` or `"bpwa"`. See `flow`.
        rate: η. A tuple is `(inner, outer)`, so `(1, 0)` freezes the output weights. An array
            broadcasts against the starts.
        damping: λ: by default 1e-6 for the natural gradient, and 5e-14 for the ridge of BPWA.
        tol: The error allowed in each step, relative and absolute.
        solver: Any diffrax solver, to run under `vmap`. The default is far faster.
        target_loss: The loss that `hitting_time` refers to. The default is 1e-6 of the
            teacher's mean square.
        max_steps: A start that needs more is `UNDECIDED`.
        progress: Called with the number of starts in each batch that finishes.

    >>> import jaxsing as js
    >>> basins = js.sweep(js.grid(js.guo.table_1_start(), w2=[-1.08, -0.9]), js.guo.teacher(), 6000)
    >>> [js.Outcome(code).name for code in basins.outcome]
    ['PLATEAU', 'MOVING']
    """
    check_networks(students, teacher, "students")
    if is_traced((students, teacher, t_end, rate, damping, tol, target_loss)):
        raise TypeError("sweep cannot run under jit, vmap or grad; use flow there")
    t_end = None if t_end is None else float(checked_time("t_end", t_end))
    max_steps = whole_number("max_steps", max_steps)
    kind, settings = checked_rule(rule), checked_settings(rule, tol, target_loss, damping)
    rates = [np.asarray(part) for part in checked_rates(rule, rate)]
    shape = _result_shape(students, rates)
    count, k, n = math.prod(shape), students.units, students.inputs

    solver_name = "Rodas5P" if solver is None else type(solver).__name__
    if solver is not None:
        # Imported here because diffrax is slow to load, and the default has no need of it.
        from jaxsing.dynamics.integrate import checked_solver

        solver = checked_solver(solver)
    plan = make_plan(k, teacher.units, n)
    # Cores share even a small sweep. A GPU would only take its parts in turn.
    least_share = plan.lanes if plan.hardware.on_cpu else plan.capacity
    workers = min(plan.hardware.workers, math.ceil(count / least_share))
    per_start = 8 * k * (n + 1) + sum(np.dtype(dtype).itemsize for dtype in PER_START.values())
    require_memory(f"a sweep of {count:,} starts", count * per_start + workers * plan.workspace)

    compiled = compile_programs(plan, kind, solver, max_steps)
    problem = jax.device_get(_make_problem(teacher, *settings))
    policy = (t_end, max_steps, kind.slow_time(float(problem.damping)))
    starts = jax.tree.map(
        lambda leaf: np.broadcast_to(leaf, shape + leaf.shape[len(students.batch_shape) :]),
        students,
    )
    final = np.empty((count, k, n + 1))
    results = {name: np.empty(count, dtype) for name, dtype in PER_START.items()}
    size = min(plan.capacity, math.ceil(count / workers))

    def run_batch(first: int) -> tuple[slice, Sightings]:
        batch = slice(first, min(first + size, count))
        inner, outer, *rate_pair = (
            _rows(np.asarray(array), shape, batch)
            for array in (starts.inner, starts.outer, *(np.broadcast_to(r, shape) for r in rates))
        )
        rows = np.concatenate([inner, outer[..., None]], -1, dtype=float)
        with plan.hardware.context():
            state, verdict, hitting_time = find_fates(
                compiled, problem, np.moveaxis(rows, 0, -1), np.stack(rate_pair), *policy
            )
        final[batch] = np.moveaxis(np.asarray(state.weights), -1, 0)
        found = {**state._asdict(), **verdict._asdict(), "hitting_time": hitting_time}
        for name in results.keys() - {"attractor"}:
            results[name][batch] = found[name]
        return batch, sight(verdict)

    census, numbers = Census(k, n), results["attractor"]
    for batch, seen in in_threads(run_batch, iter(range(0, count, size)), workers):
        numbers[batch] = census.add(batch.start, seen)
        if progress is not None:
            progress(batch.stop - batch.start)
    attractors, renumbering = census.close()
    for first in range(0, count, size):
        numbers[first : first + size] = renumbering[numbers[first : first + size]]

    return Basins(
        starts=starts,
        teacher=teacher,
        rate=(rates[0], rates[1]),
        settings={
            "t_end": t_end,
            **rule_settings(rule, problem),
            "tol": float(problem.tol),
            "solver": solver_name,
            "target_loss": float(problem.target_loss),
            "max_steps": max_steps,
        },
        final=from_rows(final.reshape(*shape, k, n + 1)),
        attractors=attractors,
        **{name: array.reshape(shape) for name, array in results.items()},
    )


@jax.jit
def _make_problem(teacher: MLP, *settings: Any) -> Any:
    return make_problem(to_rows(teacher), *settings)


def _result_shape(students: MLP, rates: list[np.ndarray]) -> tuple[int, ...]:
    rate_shape = np.broadcast_shapes(*(part.shape for part in rates))
    try:
        shape = np.broadcast_shapes(students.batch_shape, rate_shape)
    except ValueError:
        raise ValueError(
            f"rate has shape {rate_shape}, which does not broadcast against the starts' "
            f"{students.batch_shape}; a tuple (inner, outer) gives each layer its own rate"
        ) from None
    if 0 in shape:
        name = "students" if 0 in students.batch_shape else "rate"
        raise ValueError(f"{name} is empty: the batch has shape {shape}")
    return shape


def _rows(array: np.ndarray, shape: tuple[int, ...], batch: slice) -> np.ndarray:
    """Part of `array` with its batch axes flattened, without copying the rest."""
    return array[None][np.unravel_index(np.arange(batch.start, batch.stop), (1, *shape))]
