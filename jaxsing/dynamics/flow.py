"""The averaged learning of one student."""

from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.integrate import checked_solver, integrate
from jaxsing.dynamics.problem import (
    Problem,
    State,
    begin,
    checked_rates,
    checked_settings,
    checked_time,
    make_problem,
)
from jaxsing.dynamics.run import Run
from jaxsing.landscape.exact import check_networks
from jaxsing.network.checks import whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.ties import no_ties


def flow(
    student: MLP,
    teacher: MLP,
    t_end: Any,
    *,
    rule: str = "gradient",
    rate: Any = 1.0,
    tol: Any = 1e-8,
    solver: diffrax.AbstractSolver | None = None,
    target_loss: Any = None,
    max_steps: int = 100_000,
    points: int = 400,
) -> Run:
    """Integrate dθ/dt = −η ∂L/∂θ, the paper's eq. (14), for one student.

    Args:
        student: The start. For many starts use `sweep`, or `jax.vmap`.
        teacher: The network that it learns.
        t_end: When to stop.
        rule: The learning rule.
        rate: η. A tuple is `(inner, outer)`, so `(1, 0)` freezes the output weights.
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
    check_networks(student, teacher)
    if student.batch_shape:
        raise ValueError(
            f"student must be one network, got a batch of shape {student.batch_shape}; "
            "use sweep for many starts"
        )
    rates = checked_rates(rate)
    if rates[0].ndim or rates[1].ndim:
        raise ValueError(
            "rate must be a number or a tuple (inner, outer); use sweep for many rates"
        )
    points = whole_number("points", points, at_least=2)
    size = student.units * (student.inputs + 1)
    pairs = student.units * (student.units + teacher.units) * student.inputs
    require_memory(f"a flow of {size:,} weights", 8 * (6 * size**2 + points * (4 * size + pairs)))
    return _flow(
        student,
        teacher,
        checked_time("t_end", t_end),
        rates,
        checked_settings(rule, tol, target_loss),
        checked_solver(solver),
        whole_number("max_steps", max_steps),
        points,
    )


@eqx.filter_jit
def _flow(
    student: MLP,
    teacher: MLP,
    t_end: Float[Array, ""],
    rates: tuple[Array, Array],
    settings: tuple[Array, Array | None],
    solver: diffrax.AbstractSolver,
    max_steps: int,
    points: int,
) -> Run:
    problem = make_problem(to_rows(teacher), *settings)
    start = _begin(problem, to_rows(student), jnp.stack(rates), t_end)
    times = _logarithmic_times(t_end, start.rates.max(), points)
    end, path = integrate(problem, start, solver, max_steps, times)
    loss = jax.vmap(problem.surface(0).loss)(path)  # type: ignore[arg-type]
    return Run(times, loss, from_rows(path), problem, end, solver, max_steps)


@jax.custom_jvp
def _begin(problem: Problem, weights: Array, rates: Array, until: Array) -> State:
    return begin(problem, weights, rates, until)


@_begin.defjvp
def _begin_for_derivatives(primals: tuple, tangents: tuple) -> tuple[State, State]:
    # A derivative asks about neighbouring problems, and those have none of the start's ties.
    state = begin(*primals)._replace(ties=no_ties(primals[1]))
    _, weights, rates, until = tangents
    still = jax.tree.map(jnp.zeros_like, state)
    return state, still._replace(weights=weights, rates=rates, until=until)


def _logarithmic_times(t_end: Array, rate: Array, points: int) -> Float[Array, " points"]:
    """0, and then from before anything has moved, or four decades early, up to `t_end`."""
    decades = jnp.maximum(4, jnp.log10(jax.lax.stop_gradient(t_end * rate)) + 2)
    shares = 10 ** (decades * jnp.linspace(-1, 0, points - 2, endpoint=False))
    return t_end * jnp.concatenate([jnp.zeros(1), shares, jnp.ones(1)])
