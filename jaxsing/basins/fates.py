"""Take one batch of starts from t = 0 to their outcomes."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsing.basins.programs import Programs, fetch, take
from jaxsing.dynamics.problem import LATEST_TIME, Lesson, Problem, State, overrule
from jaxsing.singular.diagnosis import Diagnosis
from jaxsing.singular.labels import Outcome

_BETWEEN_LOOKS = 10.0


class Fates(NamedTuple):
    """Where each start of a batch ended. The arrays are NumPy's, with the starts last."""

    state: State
    verdict: Diagnosis
    hitting_time: Float[np.ndarray, " starts"]
    target_loss: Float[np.ndarray, " starts"]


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
    to_fate = t_end is None
    until = first_look / rates.max(0) if t_end is None else np.full(rates.shape[1], t_end)
    shared = (problem, np.float64(max_steps), np.bool_(to_fate))

    def leg(lessons: Lesson | None, queue: State, count: int) -> Fates:
        queue = programs.advance(shared, lessons, queue, count)
        state, judged = fetch((queue, programs.judge(problem, lessons, queue, count)), count)
        fates, identify = Fates(state, *judged), programs.identify
        resting = np.flatnonzero(fates.verdict.outcome == Outcome.PLATEAU)
        for first in range(0, len(resting), identify.capacity):
            some = resting[first : first + identify.capacity]
            own, queue = identify.fill(take((lessons, (state, fates.verdict)), some))
            _write(fates.verdict, some, fetch(identify(problem, own, queue, len(some)), len(some)))
        return fates

    lessons, starts = programs.begin.fill((lessons, (weights, rates, until)))
    fates = leg(lessons, programs.begin(problem, lessons, starts, len(until)), len(until))
    state, verdict, _, target = fates
    while to_fate:
        # A run whose limit lies below the target has a hitting time still to come.
        limited = (verdict.outcome == Outcome.MINIMUM) | (verdict.outcome == Outcome.CHANNEL)
        due = limited & (verdict.limit_loss < target) & np.isinf(fates.hitting_time)
        unknown = (~verdict.settled | due) & (state.failed == 0) & (state.steps < max_steps)
        unknown = np.flatnonzero(unknown & (state.until < LATEST_TIME))
        if not len(unknown):
            break
        state.until[unknown] *= _BETWEEN_LOOKS
        own, queue = programs.advance.fill(take((lessons, state), unknown))
        _write(fates, unknown, leg(own, queue, len(unknown)))
    at_rest_for_ever = (state.t >= LATEST_TIME) & (verdict.outcome == Outcome.PLATEAU)
    unfinished = ~(verdict.settled | at_rest_for_ever) if to_fate else state.t < state.until
    return fates._replace(verdict=verdict._replace(outcome=overrule(verdict, state, unfinished)))


def _write(queue: Any, index: np.ndarray, values: Any) -> None:
    for whole, part in zip(jax.tree.leaves(queue), jax.tree.leaves(values), strict=True):
        whole[..., index] = part
