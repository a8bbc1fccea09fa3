"""What `flow` and `sweep` have in common: their checked settings, and the state of a run."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.hitting import Bracket
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.rules.base import Rule, rate_of_each_weight
from jaxsing.landscape.base import PerLane, Surface, Weights
from jaxsing.landscape.lanes import shared, stored
from jaxsing.landscape.task import Task
from jaxsing.network.activations import name_of
from jaxsing.network.checks import bounded, is_traced, scalar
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
    target_loss: Float[Array, ""]  # Under a `Lesson`, NaN stands for each teacher's default.
    damping: Float[Array, ""]
    task: Task

    def under(self, lesson: Lesson | None) -> "Problem":
        """The problem in each lane. With a lesson, its teachers and targets have lane axes."""
        if lesson is None:
            return self
        default = _default_target(self.task, lesson.teacher)
        target_loss = stored(jnp.where(jnp.isnan(self.target_loss), default, self.target_loss))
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
    target_loss: Array | None,
    damping: Array,
) -> Problem:
    """Complete the checked settings."""
    if target_loss is None:
        target_loss = _default_target(task, teacher)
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


def checked_time(name: str, value: Any) -> Float[Array, ""]:
    """Check an end time."""
    return scalar(name, value, at_least=0, at_most=LATEST_TIME)


def checked_rule(rule: Any, task: Task) -> type[Rule]:
    """The rule of this name, if it can learn this task."""
    if rule not in list(RULES):
        raise ValueError(f"rule must be one of {list(RULES)}, got {rule!r}")
    if rule != "gradient":
        task.require_plain(f"rule={rule!r}")
    if task.data is not None and task.form.rescales:
        raise ValueError(
            f"a flow on a data set does not support {name_of(task.form.activation)}, "
            "because its field jumps at every sample; softplus and gelu are smooth"
        )
    return RULES[rule]


def checked_settings(
    rule: str, tol: Any, target_loss: Any, damping: Any
) -> tuple[Float[Array, ""], Float[Array, ""] | None, Float[Array, ""]]:
    """Check the settings that `make_problem` takes."""
    if damping is not None and RULES[rule].dampings is None:
        raise ValueError(f"damping has no meaning for rule={rule!r}")
    least, default, most = RULES[rule].dampings or (0.0, 0.0, 0.0)
    if target_loss is not None:
        target_loss = scalar("target_loss", target_loss, at_least=1e-300)
    return (
        scalar("tol", tol, at_least=1e-14, at_most=0.1),
        target_loss,
        scalar("damping", default if damping is None else damping, at_least=least, at_most=most),
    )


def rule_settings(rule: str, problem: Problem) -> dict[str, Any]:
    """The rule's name, with any damping and any weight decay."""
    damping = problem.damping if RULES[rule].dampings else None
    numbers = {"damping": damping, "weight_decay": problem.task.weight_decay}
    return {"rule": rule} | {name: n.tolist() for name, n in numbers.items() if n is not None}


def checked_rates(rule: str, rate: Any) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
    """Check `rate`, and give it as (inner, outer)."""
    pair = rate if isinstance(rate, tuple) else (rate, rate)
    if len(pair) != 2:
        raise ValueError(f"rate as a tuple must be (inner, outer), got {len(pair)} entries")
    inner, outer = (bounded("rate", part, at_least=0, at_most=1e50) for part in pair)
    try:
        np.broadcast_shapes(inner.shape, outer.shape)
    except ValueError:
        raise ValueError(
            f"the two parts of rate must broadcast, got shapes {inner.shape} and {outer.shape}"
        ) from None
    if not is_traced(pair) and ((np.asarray(inner) == 0) & (np.asarray(outer) == 0)).any():
        raise ValueError("rate must be above 0 for at least one layer")
    if rule == "bpwa" and not is_traced(pair) and (np.asarray(inner) != np.asarray(outer)).any():
        raise ValueError("rule='bpwa' takes one rate, because it solves for the output weights")
    return inner, inner if rule == "bpwa" else outer


def _default_target(task: Task, teacher: Float[Array, "m n+1 *lanes"]) -> PerLane:
    return _DEFAULT_TARGET * task.surface(teacher).mean_square


def _in_lanes(matrix: Array, lane_axes: int) -> Array:
    return shared(matrix, lane_axes + 2 - matrix.ndim)
