"""Take one batch of starts from t = 0 to their outcomes."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsing.basins.programs import Programs
from jaxsing.basins.queues import fill
from jaxsing.basins.result import PER_START
from jaxsing.dynamics.problem import LATEST_TIME, Lesson, Problem, State, overrule
from jaxsing.landscape.base import Mask, PerLane
from jaxsing.landscape.task import Task
from jaxsing.network.order import from_rows
from jaxsing.singular.diagnosis import Diagnosis
from jaxsing.singular.labelled import named_layers
from jaxsing.singular.labels import Outcome

_BETWEEN_LOOKS = 10.0


class Fates(NamedTuple):
    """Where each start of a batch ended, in NumPy."""

    results: dict[str, np.ndarray]  # As in a store, with the starts first.
    limit: Float[np.ndarray, "k n+1 starts"]  # As in `Diagnosis`.
    limit_loss: Float[np.ndarray, " starts"]

    @property
    def outcome(self) -> Int[np.ndarray, " starts"]:
        """Codes of `Outcome`."""
        return self.results["outcome"]


class _Runs(NamedTuple):
    state: State
    verdict: Diagnosis
    hitting_time: PerLane
    target_loss: PerLane


def find_fates(
    programs: Programs,
    problem: Problem,
    lessons: Lesson | None,
    weights: Float[np.ndarray, "k n+1 starts"],
    rates: Float[np.ndarray, "2 starts"],
    t_end: float | None,
    max_steps: int,
    first_look: float,
) -> Fates:
    """Run each start to `t_end` or, if that is `None`, until its fate is known.

    In that case runs are examined at `first_look` over their rate, and then at each decade.
    """
    queues, capacity, size = programs.queues, programs.advance.capacity, rates.shape[1]
    until = first_look / rates.max(0) if t_end is None else np.full(size, t_end)
    shared = (problem, np.float64(max_steps), np.bool_(t_end is None))
    full = fill((lessons, (weights, rates, until)), capacity)
    shared, (lessons, starts), count = queues.send((shared, full, np.int64(size)))
    problem, step_limit, to_fate = shared

    def examine(lessons: Lesson | None, runs: _Runs, count: Any) -> _Runs:
        return runs._replace(verdict=programs.identify(problem, lessons, runs[:2], count))

    def leg(lessons: Lesson | None, state: State, count: Any) -> _Runs:
        state = programs.advance(shared, lessons, state, count)
        runs = queues.keep(_Runs(state, *programs.judge(problem, lessons, state, count)), count)
        resting = queues.compute(_is_resting, runs.verdict.outcome)
        return queues.update(resting, count, examine, programs.identify.capacity, lessons, runs)

    def next_leg(lessons: Lesson | None, runs: _Runs, count: Any) -> _Runs:
        return leg(lessons, runs.state, count)

    runs = leg(lessons, programs.begin(problem, lessons, starts, count), count)
    while True:
        unknown, until = queues.compute(_next_look, runs, step_limit, to_fate)
        if t_end is not None or not np.asarray(unknown)[:size].any():
            break
        runs = runs._replace(state=runs.state._replace(until=until))
        runs = queues.update(unknown, count, next_leg, capacity, lessons, runs)
    results, limit, limit_loss = jax.device_get(
        queues.compute(_report, runs, to_fate, problem.task)
    )
    for values in results.values():  # Nothing else holds them, so they need no copy.
        values.flags.writeable |= values.flags.owndata
    results = {name: values[:size] for name, values in results.items()}
    return Fates(results, limit[..., :size], limit_loss[:size])


def _is_resting(outcome: Any) -> Mask:
    return outcome == Outcome.PLATEAU


def _next_look(runs: _Runs, max_steps: Any, to_fate: Any) -> tuple[Mask, PerLane]:
    """The runs whose fate is still to be found, and the time to which each run is to go."""
    state, verdict, hitting_time, target = runs
    # A run whose limit lies below the target has a hitting time still to come.
    limited = (verdict.outcome == Outcome.MINIMUM) | (verdict.outcome == Outcome.CHANNEL)
    due = limited & (verdict.limit_loss < target) & (hitting_time == np.inf)
    unknown = (~verdict.settled | due) & (state.failed == 0) & (state.steps < max_steps)
    unknown &= to_fate & (state.until < LATEST_TIME)
    return unknown, state.until * (1 + (_BETWEEN_LOOKS - 1) * unknown)


def _report(runs: _Runs, to_fate: Any, task: Task) -> tuple[dict[str, Any], Any, Any]:
    """Just what the host needs, laid out as it needs it."""
    state, verdict, hitting_time, _ = runs
    at_rest_for_ever = (state.t >= LATEST_TIME) & _is_resting(verdict.outcome)
    undecided = to_fate & ~(verdict.settled | at_rest_for_ever)
    outcome = overrule(verdict, state, undecided | (~to_fate & (state.t < state.until)))
    found = state._asdict() | verdict._asdict() | {"hitting_time": hitting_time, "outcome": outcome}
    results = {name: found[name].astype(PER_START[name]) for name in PER_START.keys() & found}
    results |= named_layers("final", from_rows(state.weights.transpose(2, 0, 1), task.form))
    return results, verdict.limit, verdict.limit_loss
