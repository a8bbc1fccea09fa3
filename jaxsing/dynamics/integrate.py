"""Carry one run forward with diffrax, by any of its solvers."""

from typing import Any

import diffrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.dying import bury, magnify
from jaxsing.dynamics.hitting import Bracket, observe
from jaxsing.dynamics.problem import SHORTEST_STEP, Problem, State
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.solver import Rodas5P
from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import single_kernel
from jaxsing.singular.ties import enforce

# An explicit solver hovers about one tolerance from a solution, and so would never be SOLVED.
# Near one, the tolerance shrinks to this share of the network's error, and at least to the floor.
_SHARE_OF_ERROR = 1e-2
_TOLERANCE_FLOOR = 1e-9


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
    max_steps: int,
    times: Float[Array, " times"] | None = None,
    *,
    native: bool = False,
) -> tuple[State, Any]:
    """Run to `state.until`. Any weights at `times` are NaN where the run did not get that far.

    `native` compiles the loop as a `single_kernel`, which cannot be mapped.
    For derivatives, use `evolve`.
    """
    rule = state.rule(kind, problem, problem.surface(0))
    # The flow is autonomous. Counting time from here keeps short steps exact in a late leg.
    duration = jnp.where(state.failed > 0, 0.0, state.until - state.t)
    saves = [diffrax.SubSaveAt(t1=True)]
    if times is not None:
        saves.append(diffrax.SubSaveAt(ts=jnp.clip(times - state.t, 0, duration)))
    solution: Any = diffrax.diffeqsolve(
        diffrax.ODETerm(_field),
        _Watched(solver, problem, state.t, state.bracket),
        0.0,
        duration,
        jnp.where(state.failed > 0, 1.0, state.step),
        state.weights,
        rule,
        saveat=diffrax.SaveAt(subs=saves, solver_state=True),
        stepsize_controller=diffrax.PIDController(
            rtol=problem.tol,
            atol=problem.absolute_tol(0),
            dtmin=SHORTEST_STEP,
            force_dtmin=False,
        ),
        max_steps=max_steps,
        adjoint=_Native() if native else diffrax.RecursiveCheckpointAdjoint(),
        throw=False,
    )

    def finish(weights: Weights) -> Weights:
        weights = jnp.where(duration > 0, weights, state.weights)  # diffrax took no step.
        return rule.complete(enforce(rule.ties, weights))

    arrived = solution.result == diffrax.RESULTS.successful
    sound = arrived | (solution.result == diffrax.RESULTS.max_steps_reached)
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


class _Watched(diffrax.AbstractWrappedSolver):
    """A solver that also keeps, in its state, the steps on each side of the target loss."""

    solver: Any  # type: ignore[misc]
    problem: Problem
    elapsed: Float[Array, ""]
    bracket: Bracket

    term_structure = property(lambda self: self.solver.term_structure)
    interpolation_cls = property(lambda self: self.solver.interpolation_cls)

    @property
    def root_finder(self) -> Any:
        return self.solver.root_finder

    def order(self, terms: Any) -> Any:
        return self.solver.order(terms)

    def error_order(self, terms: Any) -> Any:
        return self.solver.error_order(terms)

    def func(self, terms: Any, t0: Any, y0: Weights, args: Any) -> Any:
        return self.solver.func(terms, t0, y0, args)

    def init(self, terms: Any, t0: Any, t1: Any, y0: Weights, args: Any) -> Any:
        bracket, _ = self._observe(self.bracket, t0, y0, args)
        return self.solver.init(terms, t0, t1, y0, args), bracket

    def step(
        self,
        terms: Any,
        t0: Any,
        t1: Any,
        y0: Weights,
        args: Any,
        solver_state: Any,
        made_jump: Any,
    ) -> Any:
        inner, bracket = solver_state
        form = args.surface.form
        # After a unit has died, a solver must not reuse the field from the end of its last step.
        y1, error, dense, inner, result = self.solver.step(
            terms, t0, t1, y0, args, inner, True if form.rescales else made_jump
        )
        y1, error = bury(form, y0, y1), magnify(form, y0, error)
        bracket, loss = self._observe(bracket, t1, y1, args)
        wanted = jnp.fmax(_SHARE_OF_ERROR * jnp.sqrt(loss), _TOLERANCE_FLOOR)
        return (
            y1,
            error * jnp.maximum(self.problem.tol / wanted, 1),
            dense,
            (inner, bracket),
            result,
        )

    def _observe(
        self, bracket: Bracket, t: Any, weights: Weights, rule: Rule
    ) -> tuple[Bracket, Array]:
        motion = rule.motion(weights)
        sample = jnp.stack([self.elapsed + t, motion.loss, motion.descent])
        target = self.problem.target_loss
        return observe(bracket, rule.surface, target, motion.weights, sample), motion.loss
