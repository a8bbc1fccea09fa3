"""`integrate` and the hitting time, with the rules that JAX differentiates them by."""

from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.integrate import integrate
from jaxsing.dynamics.problem import Problem, State
from jaxsing.dynamics.radau import Path
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.sensitivity import Change, respond
from jaxsing.dynamics.tangents import along, first_order, reversible
from jaxsing.dynamics.track import survey, untied
from jaxsing.landscape.base import Weights


@eqx.filter_custom_jvp
def evolve(
    problem: Problem,
    state: State,
    times: Float[Array, " times"],
    solver: diffrax.AbstractSolver,
    max_steps: Float[Array, ""],
    *,
    kind: type[Rule],
    budget: int,
) -> tuple[State, Path]:
    """`integrate`, with derivatives of the weights and of the time at which the run stopped."""
    return integrate(kind, problem, state, solver, max_steps, times)


@evolve.def_jvp
def _evolve_derivative(primals: tuple, tangents: tuple, *, kind: type[Rule], budget: int) -> Any:
    (problem, state, times), (solver, max_steps) = first_order(primals[:3]), primals[3:]
    d_problem, d_state, d_times, *_ = tangents
    end, path = integrate(kind, problem, state, solver, max_steps, times)
    times, weights = jnp.append(times, end.t), jnp.concatenate([path, end.weights[None]])
    track = survey(kind, problem, state, end.t - state.t, budget)
    change = Change(d_problem, d_state.rates, d_state.weights)
    shifts = respond(kind, track, times - state.t, change)

    # Zero times NaN would spoil the derivatives at the times that the run did reach.
    weights = jnp.where(jnp.isfinite(weights), weights, 1.0)
    d_until, d_start = (0.0 if d is None else d for d in (d_state.until, d_state.t))
    d_end = jnp.where(end.t == state.until, d_until, 0.0)
    if any(d is not None for d in (d_times, d_state.until, d_state.t)):
        delays = jnp.append(jnp.zeros(len(path)) if d_times is None else d_times, d_end) - d_start
        velocity = jax.vmap(state.rule(kind, problem, problem.surface(0)).motion)(weights).velocity
        shifts += jnp.nan_to_num(velocity) * delays[:, None, None]

    def complete(problem: Problem, weights: Path) -> Path:
        return jax.vmap(untied(kind, problem, state).complete)(weights)

    shifts = along(reversible(complete, state), (problem, weights), (d_problem, shifts))
    d_t = None if d_state.until is None else d_end
    return (end, path), (d_state._replace(weights=shifts[-1], t=d_t), shifts[:-1])


@eqx.filter_custom_jvp
def as_hitting_time(
    problem: Problem, start: State, time: Float[Array, ""], *, kind: type[Rule], budget: int
) -> Float[Array, ""]:
    """`time`, with the derivative that follows from L(θ(T)) = target: δT = δ(L − target)/(−dL/dt).

    It is NaN if the run never reached the target, or the target is below the loss's rounding.
    """
    return time


@as_hitting_time.def_jvp
def _hitting_derivative(primals: tuple, tangents: tuple, *, kind: type[Rule], budget: int) -> Any:
    (problem, start, time), (d_problem, d_start, _) = first_order(primals), tangents
    track = survey(kind, problem, start, jnp.where(jnp.isfinite(time), time, 0.0), budget)
    rule = start.rule(kind, problem, problem.surface(0))
    here = rule.motion(jnp.nan_to_num(track.end.weights))
    crossed = jnp.isfinite(time) & (rule.surface.rounding(here.weights) <= problem.target_loss)
    change = Change(d_problem, d_start.rates, d_start.weights)
    shift = respond(kind, track, jnp.where(crossed, time, jnp.inf)[None], change)[0]

    def excess(problem: Problem, weights: Weights = here.weights) -> Array:
        return problem.surface(0).loss(weights) - problem.target_loss

    # BPWA's output weights are at their optimum, so their own change does not move the loss.
    gradient = jnp.where(crossed, kind.independent(here.gradient), 1.0)
    rise = (gradient * shift).sum() + along(excess, (problem,), (d_problem,))
    return time, jnp.where(time == 0, 0.0, rise / jnp.where(crossed & (time > 0), here.descent, 1))
