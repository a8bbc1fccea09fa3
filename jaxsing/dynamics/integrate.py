"""Carry one run forward with diffrax, by any of its solvers."""

from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import SHORTEST_STEP, Problem, State
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.solver import Rodas5P
from jaxsing.dynamics.wrappers import Limited, Watched
from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import single_kernel
from jaxsing.singular.ties import enforce


def checked_solver(solver: Any) -> diffrax.AbstractSolver:
    """The solver to use. One with no error estimate gets it by step doubling."""
    if solver is None:
        return Rodas5P()
    if not isinstance(solver, diffrax.AbstractSolver):
        raise TypeError(f"solver must be a diffrax solver, such as diffrax.Tsit5(), got {solver!r}")
    if solver.term_structure not in (diffrax.AbstractTerm, diffrax.ODETerm):
        raise ValueError(
            f"solver must take a single ODE term, and {type(solver).__name__} takes several"
        )
    adaptive = isinstance(solver, diffrax.AbstractAdaptiveSolver)
    return solver if adaptive else diffrax.HalfSolver(solver)


def integrate(
    kind: type[Rule],
    problem: Problem,
    state: State,
    solver: diffrax.AbstractSolver,
    max_steps: Float[Array, ""],
    times: Float[Array, " times"] | None = None,
    *,
    native: bool = False,
) -> tuple[State, Any]:
    """Run to `state.until`. Any weights at `times` are NaN where the run did not get that far.

    `max_steps` counts those of `state` too.
    `native` compiles the loop as a `single_kernel`, which cannot be mapped.
    For derivatives, use `evolve`.
    """
    rule = state.rule(kind, problem, problem.surface(0))
    # The flow is autonomous. Counting time from here keeps short steps exact in a late leg.
    duration = jnp.where(state.failed > 0, 0.0, state.until - state.t)
    saves = [diffrax.SubSaveAt(t1=True)]
    if times is not None:
        saves.append(diffrax.SubSaveAt(ts=jnp.clip(times - state.t, 0, duration)))
    controller = diffrax.PIDController(
        problem.tol, problem.absolute_tol(0), dtmin=SHORTEST_STEP, force_dtmin=False
    )
    solution: Any = diffrax.diffeqsolve(
        diffrax.ODETerm(_field),
        Watched(solver, problem, state.t, state.bracket),
        0.0,
        duration,
        jnp.where(state.failed > 0, 1.0, state.step),
        state.weights,
        rule,
        saveat=diffrax.SaveAt(subs=saves, solver_state=True),
        stepsize_controller=Limited(controller, max_steps - state.steps),
        max_steps=None,
        adjoint=_Native() if native else diffrax.ForwardMode(),
        throw=False,
    )

    def finish(weights: Weights) -> Weights:
        weights = jnp.where(duration > 0, weights, state.weights)  # diffrax took no step.
        return rule.complete(enforce(rule.ties, weights))

    at_limit = solution.result == diffrax.RESULTS.max_steps_reached
    sound = at_limit | (solution.result == diffrax.RESULTS.successful)
    arrived = sound & (solution.ts[0][0] >= duration)
    end = state._replace(
        weights=finish(solution.ys[0][0]),
        t=jnp.where(arrived & (state.failed == 0), state.until, state.t + solution.ts[0][0]),
        steps=state.steps + solution.stats["num_steps"],
        failed=jnp.where(sound, state.failed, 1.0),
        bracket=solution.solver_state[1],
    )
    if times is None:
        return end, None
    path = jax.vmap(finish)(solution.ys[1])
    return end, jnp.where((times <= end.t)[:, None, None], path, jnp.nan)


def _field(t: Any, weights: Weights, rule: Any) -> Weights:
    # Blind to any breach of the ties, so that no solver's rounding errors can grow into one.
    return enforce(rule.ties, rule.motion(enforce(rule.ties, weights)).velocity)


class _Native(diffrax.ForwardMode):
    """In diffrax the adjoint owns the loop over the steps, so this is where to wrap it."""

    def loop(self, **problem: Any) -> Any:
        loop = super().loop
        return single_kernel(lambda: loop(**problem))()
