"""What `flow` and `sweep` have in common: the problem, and the state of a run."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.hitting import Bracket
from jaxsing.dynamics.rules.base import Rule, rate_of_each_weight
from jaxsing.landscape.base import PerLane, Surface, Weights
from jaxsing.landscape.lanes import shared, stored
from jaxsing.landscape.task import Task
from jaxsing.singular.diagnosis import Diagnosis, triage
from jaxsing.singular.labels import Outcome
from jaxsing.singular.setting import Setting, make_setting, outside_teacher
from jaxsing.singular.ties import Ties, find_ties

LATEST_TIME = 1e100
SHORTEST_STEP = 1e-200  # A run that needs a shorter step has failed.
_DEFAULT_TARGET = 1e-6  # Of the teacher's mean square.
_SHORTEST_AGE = 10.0  # In units of 1/rate. Otherwise every run would be at rest at t = 0.
_TRANSIENT = 1e-2  # Motion that dies out within this share of t is integration error.


class Lesson(NamedTuple):
    """A teacher for each lane, in place of the one that all would share."""

    teacher: Float[Array, "m n+1 *lanes"]
    outside: Float[Array, "n n *lanes"]


class Problem(NamedTuple):
    """What all starts share. These are run-time values, so changing them compiles nothing."""

    teacher: Float[Array, "m n+1"]
    outside: Float[Array, "n n"]
    tol: Float[Array, ""]
    target_loss: Float[Array, ""]  # Before `make_problem` or `under`, NaN stands for the default.
    damping: Float[Array, ""]
    task: Task

    def under(self, lesson: Lesson | None) -> "Problem":
        """The problem in each lane. With a lesson, its teachers and targets have lane axes."""
        if lesson is None:
            return self
        target_loss = stored(_or_default(self.target_loss, self.task, lesson.teacher))
        return self._replace(**lesson._asdict(), target_loss=target_loss)

    def surface(self, lane_axes: int) -> Surface:
        """The loss surface, for students with this many lane axes."""
        return stored(self.task.surface(_in_lanes(self.teacher, lane_axes)))

    def absolute_tol(self, lane_axes: int) -> Float[Array, "1 #width *lanes"]:
        """`tol`, made smaller for a teacher whose weights are all small, and for large inputs."""
        form, size = self.task.teacher_form, jnp.abs(_in_lanes(self.teacher, lane_axes))
        scale = jnp.minimum(form.inner(size).max((0, 1)), form.outer(size).max((0, 1)))
        tol = stored(self.tol * jnp.where((scale > 0) & (scale < 1), scale, 1.0))[None, None]
        if (spread := self.task.spread()) is None:
            return tol
        spread = jnp.pad(spread, (0, self.task.form.outputs))
        return stored(jnp.minimum(tol, shared(self.tol / spread.clip(1), lane_axes)[None]))


class State(NamedTuple):
    """One run, or one in each lane. All fields are floats, so that they pack into one table."""

    weights: Weights
    ties: Ties
    rates: Float[Array, "2 *lanes"]  # Inner and outer.
    t: PerLane
    until: PerLane
    step: PerLane  # The length of the next step.
    steps: PerLane  # Taken so far, rejected ones included.
    failed: PerLane  # 0 or 1.
    bracket: Bracket

    def rule(self, kind: type[Rule], problem: Problem, surface: Surface) -> Rule:
        """The learning rule of this run."""
        rate = stored(rate_of_each_weight(self.rates, self.weights, surface.form))
        return kind(surface, rate, self.ties, problem.damping)

    def setting(self, problem: Problem) -> Setting:
        """The problem that this run's state is to be judged in."""
        trained = rate_of_each_weight(self.rates, self.weights, problem.task.form) > 0
        teacher, outside = (_in_lanes(array, self.t.ndim) for array in problem[:2])
        return make_setting(problem.task, teacher, outside, trained, self.ties)


def make_problem(
    task: Task,
    teacher: Float[Array, "m n+1"],
    tol: Array,
    target_loss: Array,
    damping: Array,
) -> Problem:
    """Complete the checked settings."""
    target_loss = _or_default(target_loss, task, teacher)
    outside = outside_teacher(task, jax.lax.stop_gradient(teacher))
    return Problem(teacher, outside, tol, target_loss, damping, task)


def begin(
    kind: type[Rule],
    problem: Problem,
    weights: Weights,
    rates: Float[Array, "2 *lanes"],
    until: PerLane,
) -> State:
    """The state of a run at t = 0."""
    surface = problem.surface(until.ndim)
    sound = jnp.isfinite(weights).all((0, 1)) & jnp.isfinite(problem.teacher).all()
    rate, spread = rate_of_each_weight(rates, weights, surface.form), problem.task.spread()
    weights, rate = stored((kind.independent(weights), rate))
    ties = find_ties(surface, weights, rate > 0, 1.0 if spread is None else spread.max(initial=1))
    weights = kind(surface, rate, ties, problem.damping).complete(weights)
    # The largest curvature is about 1 in the output weights, and w² in the inner ones.
    fastest = jnp.maximum(rates[0] * (weights[:, -1] ** 2).max(0), rates.max(0))
    step = 4 * problem.tol**0.2 / fastest
    sound &= (until >= 0) & (rates >= 0).all(0) & (step > 0) & (problem.damping >= 0)
    zero, unseen = jnp.zeros_like(until), jnp.full((3, *until.shape), jnp.inf)
    failed = jnp.where(sound, 0.0, 1.0)
    return State(weights, ties, rates, zero, until, step, zero, failed, Bracket(unseen, unseen))


def judge(kind: type[Rule], problem: Problem, state: State) -> Diagnosis:
    """The first, cheap verdict on where a run stands."""
    rule = state.rule(kind, problem, problem.surface(state.t.ndim))
    age = stored(jnp.maximum(state.t, _SHORTEST_AGE / state.rates.max(0)))
    # One implicit Euler step measures the descent, and leaves out stiff integration error.
    here = rule.linearise(state.weights, stored(1 / (_TRANSIENT * age)))
    motion = here.motion
    implicit = motion._replace(velocity=stored(here.respond(-motion.gradient))).descent / _TRANSIENT
    fall = jnp.where(here.solvable, jnp.abs(implicit), age * motion.descent)
    return triage(state.setting(problem), state.weights, motion.loss, fall)


def overrule(verdict: Diagnosis, state: State, unfinished: Any) -> Any:
    """The outcome of a run, given the verdict on its last state and how the run ended."""
    where = jnp.where if isinstance(verdict.outcome, Array) else np.where
    outcome = where(unfinished, Outcome.UNDECIDED, verdict.outcome)
    return where((state.failed > 0) | (verdict.outcome == Outcome.FAILED), Outcome.FAILED, outcome)


def _or_default(target: Array, task: Task, teacher: Float[Array, "m n+1 *lanes"]) -> PerLane:
    default = _DEFAULT_TARGET * task.surface(teacher).mean_square
    return jnp.where(jnp.isnan(target), default, target)


def _in_lanes(matrix: Array, lane_axes: int) -> Array:
    return shared(matrix, lane_axes + 2 - matrix.ndim)
