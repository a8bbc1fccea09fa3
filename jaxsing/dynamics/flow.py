"""The averaged learning of one student."""

import dataclasses
import math
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.arguments import checked_rates, checked_rule, checked_settings, checked_time
from jaxsing.dynamics.derivatives import evolve
from jaxsing.dynamics.integrate import checked_solver, integrate
from jaxsing.dynamics.native import can_be_native, natively
from jaxsing.dynamics.problem import begin, make_problem
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.span import reduced_inputs
from jaxsing.dynamics.tangents import moving_with
from jaxsing.dynamics.track import budget_for
from jaxsing.dynamics.wide import narrow
from jaxsing.landscape.arguments import checked_task
from jaxsing.landscape.task import Task
from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows


def flow(
    student: MLP,
    teacher: Any,
    t_end: Any,
    *,
    rule: str = "gradient",
    rate: Any = 1.0,
    damping: Any = None,
    covariance: Any = None,
    weight_decay: Any = 0.0,
    tol: Any = 1e-8,
    solver: diffrax.AbstractSolver | None = None,
    target_loss: Any = None,
    max_steps: int = 100_000,
    points: int = 400,
) -> Run:
    """Integrate the averaged learning of one student: by default dθ/dt = −η ∂L/∂θ, eq. (14).

    Args:
        student: The start. For many starts use `sweep`, or `jax.vmap`.
        teacher: The network that it learns, or a data set `(x, y)`.
        t_end: When to stop.
        rule: `"gradient"`; `"natural"`, which is dθ/dt = −η (F + λ I)⁻¹ ∂L/∂θ with F the Fisher
            matrix; or `"bpwa"`, which holds the output weights at their optimum.
        rate: η. A tuple is `(inner, outer)`, so `(1, 0)` freezes the output weights.
        damping: λ: by default 1e-6 for the natural gradient, and 5e-14 for the ridge of BPWA.
        covariance: Of the Gaussian inputs, in place of I.
        weight_decay: As in `loss`, which then includes it.
        tol: The error allowed in each step, relative and absolute.
        solver: Any diffrax solver. The default is `Rodas5P`.
        target_loss: The loss that `hitting_time` refers to. The default is 1e-6 of the
            teacher's mean square.
        max_steps: A run that needs more is `UNDECIDED`.
        points: How many times to save: 0, and then evenly on a logarithmic axis.

    >>> import jaxsing as js
    >>> run = js.flow(js.guo.table_1_start(), js.guo.teacher(), t_end=6000)
    >>> print(f"{run.loss[-1]:.6e}", run.outcome.name, run.singularity.name)
    4.023559e-04 PLATEAU OPPOSITE
    """
    task, teacher = checked_task(student, teacher, covariance, weight_decay)
    if student.batch_shape:
        raise ValueError(
            f"student must be one network, got a batch of shape {student.batch_shape}; "
            "use sweep for many starts"
        )
    checked_rule(rule, task)
    rates = checked_rates(rule, rate)
    if rates[0].ndim or rates[1].ndim:
        raise ValueError(
            "rate must be a number or a tuple (inner, outer); use sweep for many rates"
        )
    points = whole_number("points", points, at_least=2)
    settings = checked_settings(rule, tol, target_loss, damping)
    t_end, solver = checked_time("t_end", t_end), checked_solver(solver)
    max_steps = whole_number("max_steps", max_steps)
    policy = (rule, budget_for(max_steps), points)
    traced = is_traced((student, task, teacher, t_end, rates, settings))
    k, m = student.units, teacher.units
    inputs = reduced_inputs(task, k, m, student.inputs)
    size, pairs = math.prod(task.form.shape(k, inputs)), k * (k + m) * inputs
    require_memory(f"a flow of {size:,} weights", 8 * (6 * size**2 + points * (4 * size + pairs)))
    student, teacher, wide = narrow(task, student, teacher, traced)
    numbers = (student, task, teacher, t_end, rates, settings, np.array(max_steps, float))
    if can_be_native(numbers, solver):
        run = natively(_flow, numbers, solver, *policy, True)
    else:
        run = _portable_flow(numbers, solver, *policy, False)
    return run if wide is None else dataclasses.replace(run, _wide=wide)


def _flow(
    numbers: tuple[MLP, Task, MLP, Array, tuple[Array, Array], tuple[Any, Any, Any], Any],
    solver: diffrax.AbstractSolver,
    rule: str,
    budget: int,
    points: int,
    native: bool,
) -> Run:
    student, task, teacher, t_end, rates, settings, max_steps = numbers
    kind, problem = RULES[rule], make_problem(task, to_rows(teacher), *settings)
    weights, both_rates = to_rows(student), jnp.stack(rates)
    start = begin(kind, *jax.lax.stop_gradient((problem, weights, both_rates, t_end)))
    start = start._replace(
        weights=moving_with(start.weights, weights), rates=both_rates, until=t_end
    )
    times = _logarithmic_times(t_end, start.rates.max(), points)
    if native:
        end, path = integrate(kind, problem, start, solver, max_steps, times, native=True)
    else:
        end, path = evolve(problem, start, times, solver, max_steps, kind=kind, budget=budget)
    # A NaN inside the loss would spoil the derivatives at all the other times.
    missed = jnp.isnan(path).any((1, 2))
    loss = jax.vmap(problem.surface(0).loss)(jnp.where(missed[:, None, None], 1.0, path))
    saved = jnp.where(missed, jnp.nan, loss), from_rows(path, task.form)
    return Run(times, *saved, problem, start.weights, end, None, solver, max_steps, rule, budget)


_portable_flow = eqx.filter_jit(_flow)


def _logarithmic_times(t_end: Array, rate: Array, points: int) -> Float[Array, " points"]:
    """0, and then from before anything has moved, or four decades early, up to `t_end`."""
    decades = jnp.log10(jnp.maximum(t_end * rate, 100)) + 2
    shares = 10 ** (decades * jnp.linspace(-1, 0, points - 2, endpoint=False))
    return t_end * jnp.concatenate([jnp.zeros(1), shares, jnp.ones(1)])
