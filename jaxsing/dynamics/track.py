"""The steps that the derivatives of a run are carried along.

A run that is at rest takes steps that are far too long for a perturbation of it, which still
grows or decays. So the run is made again with two more limits on its steps. Only one stretch of
steps is kept at a time, with the place where each of the others begins.
"""

import math
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsing.dynamics import tableau
from jaxsing.dynamics.dying import bury, magnify
from jaxsing.dynamics.problem import SHORTEST_STEP, Problem, State
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.solver import Rodas5P
from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import put, select
from jaxsing.singular.ties import no_ties

NODES = np.array([(4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10, 1.0])  # Of Radau IIA.
BATCH = 32  # A stretch has room for a multiple of this many steps.

# Both limits are for a tolerance of 1e-8, and shrink with it as the steps do.
_GROWTH = 0.3  # From step to step. Whatever decays within one step has then decayed before it.
_E_FOLDINGS = 0.4  # Of any instability in one step, even of one that the ties hide from the run.
_LEAST_LIMIT, _MOST_STEPS = 10**5, 10**7


class Place(NamedTuple):
    """Where the run stands, and the length of its next step."""

    t: Float[Array, ""]
    weights: Weights
    step: Float[Array, ""]
    attempts: Int[Array, ""]


class Steps(NamedTuple):
    """Accepted steps. The room after the last one has a length of zero."""

    start: Float[Array, " steps"]
    end: Float[Array, " steps"]
    length: Float[Array, " steps"]
    nodes: Float[Array, "steps 3 k n+1"]  # The weights at `NODES`.
    buried: Bool[Array, "steps k n+1"]


class Track(NamedTuple):
    """A run from `state` for `duration`. Its time counts from there."""

    problem: Problem
    state: State
    duration: Float[Array, ""]
    end: Place
    stretches: Int[Array, ""]
    beginnings: Place  # Of each stretch.
    last: Steps


def budget_for(max_steps: int) -> int:
    """The steps that a survey may take. It sizes arrays, so it has only a few values."""
    return min(2 * 10 ** math.ceil(math.log10(max(max_steps, _LEAST_LIMIT))) + 2000, _MOST_STEPS)


def survey(kind: type[Rule], problem: Problem, state: State, duration: Array, budget: int) -> Track:
    """Make the run. It falls short of `duration` if it fails, or needs over `budget` steps."""
    room = BATCH * math.ceil(math.sqrt(budget) / BATCH)
    first = Place(jnp.zeros(()), state.weights, state.step, jnp.zeros((), int))
    beginnings = jax.tree.map(lambda leaf: jnp.zeros((room, *leaf.shape), leaf.dtype), first)
    duration = jnp.where(state.failed > 0, 0.0, duration)
    empty = _no_steps(state.weights, room)

    def unfinished(track: Track) -> Array:
        return _goes_on(track.end, duration) & (track.end.attempts < budget)

    def extend(track: Track) -> Track:
        end, steps = _stretch(kind, track, track.end, room)
        beginnings = jax.tree.map(
            lambda known, new: put(known, new, track.stretches), track.beginnings, track.end
        )
        return track._replace(
            end=end, stretches=track.stretches + 1, beginnings=beginnings, last=steps
        )

    track = Track(problem, state, duration, first, jnp.zeros((), int), beginnings, empty)
    return jax.lax.while_loop(unfinished, extend, track)


def recall(kind: type[Rule], track: Track, stretch: Int[Array, ""]) -> Steps:
    """The steps of one stretch. All but the last must be taken again."""
    is_last = stretch == track.stretches - 1
    beginning = jax.tree.map(lambda leaf: leaf[stretch], track.beginnings)
    _, steps = _stretch(kind, track, beginning, jnp.where(is_last, 0, len(track.last.end)))
    return select(is_last, track.last, steps)


def untied(kind: type[Rule], problem: Problem, state: State) -> Rule:
    """The rule for the neighbours of a start, which have none of its ties."""
    return state._replace(ties=no_ties(state.weights)).rule(kind, problem, problem.surface(0))


def _goes_on(place: Place, duration: Array) -> Array:
    return (place.t < duration) & (place.step > SHORTEST_STEP)


def _no_steps(weights: Weights, room: int) -> Steps:
    never, nodes = jnp.full(room, jnp.inf), jnp.broadcast_to(weights, (room, 3, *weights.shape))
    return Steps(never, never, jnp.zeros(room), nodes, jnp.zeros((room, *weights.shape), bool))


def _stretch(
    kind: type[Rule], track: Track, first: Place, attempts: Array | int
) -> tuple[Place, Steps]:
    problem, solver = track.problem, Rodas5P()
    rule = track.state.rule(kind, problem, problem.surface(0))
    neighbours, tol = untied(kind, problem, track.state), problem.absolute_tol(0)
    slack = jnp.minimum((problem.tol / 1e-8) ** (1 / tableau.ORDER), 3)
    controller: Any = diffrax.PIDController(
        problem.tol, tol, factormin=0.5, factormax=1 + _GROWTH * slack
    )

    _, memory = controller.init(None, 0.0, 1.0, first.weights, 1.0, None, None, tableau.ORDER)

    def attempt(carry: tuple[Place, Array, Steps]) -> tuple[Place, Array, Steps]:
        (t, old, step, tried), count, steps = carry
        is_last = t + step >= track.duration
        length = jnp.where(is_last, track.duration - t, step)
        end = jnp.where(is_last, track.duration, t + step)
        new, error, dense, _, _ = solver.step(None, 0.0, length, old, rule, None, False)
        path = solver.interpolation_cls(t0=0.0, t1=1.0, **dense)
        limit = _E_FOLDINGS * slack / length
        tame = neighbours.linearise(old, limit).grows_slower_than(limit)
        error = jnp.where(tame & ~jnp.isnan(error), magnify(rule.surface.form, old, error), jnp.inf)
        accepted, *times = controller.adapt_step_size(
            0.0, length, old, new, None, error, tableau.ORDER, memory
        )[:3]
        alive = bury(rule.surface.form, old, new)
        taken = Steps(t, end, length, jax.vmap(path.evaluate)(NODES), (alive == 0) & (new != 0))
        blank = jax.tree.map(lambda leaf: leaf[0], _no_steps(old, 1))
        steps = jax.tree.map(lambda a, b: put(a, b, count), steps, select(accepted, taken, blank))
        t, weights = select(accepted, (end, alive), (t, old))
        return Place(t, weights, times[1] - times[0], tried + 1), count + accepted, steps

    def unfinished(carry: tuple[Place, Array, Steps]) -> Array:
        return _goes_on(carry[0], track.duration) & (carry[0].attempts < first.attempts + attempts)

    empty = _no_steps(first.weights, len(track.last.end))
    end, _, steps = jax.lax.while_loop(unfinished, attempt, (first, jnp.zeros((), int), empty))
    return end, steps
