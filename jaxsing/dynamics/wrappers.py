"""What `integrate` adds to any diffrax solver, and to its step-size controller."""

from typing import Any

import diffrax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.dying import bury, magnify
from jaxsing.dynamics.hitting import Bracket, observe
from jaxsing.dynamics.problem import Problem
from jaxsing.dynamics.rules import Rule
from jaxsing.landscape.base import Weights

# An explicit solver hovers about one tolerance from a solution, and so would never be SOLVED.
# Near one, the tolerance shrinks to this share of the network's error, and at least to the floor.
_SHARE_OF_ERROR = 1e-2
_TOLERANCE_FLOOR = 1e-9


class Watched(diffrax.AbstractWrappedSolver):
    """A solver that also keeps, in its state, the steps on each side of the target loss."""

    solver: Any  # type: ignore[misc]
    problem: Problem
    elapsed: Float[Array, ""]
    bracket: Bracket

    scan_kind = "lax"  # `ForwardMode` takes this for the solver inside, and would set it there.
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


class Limited(diffrax.AbstractAdaptiveStepSizeController):
    """A controller that ends the run after `steps`. diffrax would compile for each such limit."""

    controller: Any
    steps: Float[Array, ""]

    rtol = property(lambda self: self.controller.rtol)
    atol = property(lambda self: self.controller.atol)
    norm = property(lambda self: self.controller.norm)

    def __init__(self, controller: Any, steps: Array) -> None:
        self.controller, self.steps = controller, steps

    def wrap(self, direction: Any) -> "Limited":
        return Limited(self.controller.wrap(direction), self.steps)

    def init(self, *problem: Any) -> Any:
        first_end, memory = self.controller.init(*problem)
        return first_end, (memory, self.steps)

    def adapt_step_size(self, *step: Any) -> Any:
        memory, left = step[-1]
        *choice, memory, result = self.controller.adapt_step_size(*step[:-1], memory)
        spent = (left <= 1) & (result == diffrax.RESULTS.successful)
        result = diffrax.RESULTS.where(spent, diffrax.RESULTS.max_steps_reached, result)
        return *choice, (memory, left - 1), result
