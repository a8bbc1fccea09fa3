"""The hot loop: Rosenbrock steps on a block of lanes, each refilled when its start is done."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.basins.plan import Plan
from jaxsing.dynamics import tableau
from jaxsing.dynamics.dying import bury, magnify
from jaxsing.dynamics.hitting import observe
from jaxsing.dynamics.problem import SHORTEST_STEP, Lesson, Problem, State
from jaxsing.dynamics.rosenbrock import rosenbrock_step
from jaxsing.dynamics.rules import Rule
from jaxsing.landscape.base import Mask
from jaxsing.landscape.lanes import stored, total
from jaxsing.singular.diagnosis import is_solved

_SAFETY = 0.8
_LEAST_FACTOR, _MOST_FACTOR = 0.2, 10.0


def advance(
    plan: Plan,
    kind: type[Rule],
    shared: tuple[Problem, Array, Array],
    lessons_and_queue: tuple[Lesson | None, State],
    count: Int[Array, ""],
) -> State:
    """Carry the first `count` runs of a queue to their `until`, their step limit or failure.

    `shared` is the problem, the step limit, and whether a run that is solved may stop early.
    """
    (common, max_steps, stop_when_solved), (lessons, queue) = shared, lessons_and_queue
    common_surface = common.surface(1)
    # On a GPU the judge rounds the loss differently, and it must agree that a run is solved.
    margin = 1 if plan.hardware.on_cpu else 2

    def run_block(table: Array, slots: Array, taken: Array) -> tuple[Array, Array, Array]:
        rows = jnp.minimum(slots, count - 1)
        state = stored(_unpack(stored(table[rows]).T, queue))
        problem = common.under(stored(jax.tree.map(lambda leaf: leaf[..., rows], lessons)))
        rule = state.rule(kind, problem, common_surface if lessons is None else problem.surface(1))
        limits = (problem.absolute_tol(1), max_steps, stop_when_solved)
        state, done = plan.take_steps(
            lambda fixed, carry: _attempt(margin, carry[0], *fixed),
            (problem, rule, *limits),
            (state, jnp.zeros(plan.lanes, bool)),
        )
        done &= slots < count
        places = taken + jnp.cumsum(done) - 1
        return _pack(state).T, jnp.where(done, places, slots), places[-1] + 1

    def turn(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        table, slots, taken = carry
        block, next_slots, taken = plan.hardware.kernel(run_block)(table, slots, taken)
        return table.at[slots].set(block, mode="drop", unique_indices=True), next_slots, taken

    table, _, _ = jax.lax.while_loop(
        lambda carry: (carry[1] < count).any(),
        turn,
        (_pack(queue).T, jnp.arange(plan.lanes), jnp.array(plan.lanes)),
    )
    return _unpack(table.T, queue)


def _attempt(
    margin: int,
    state: State,
    problem: Problem,
    rule: Rule,
    absolute_tol: Array,
    max_steps: Array,
    stop_when_solved: Array,
) -> tuple[State, Mask]:
    """Look at each lane's state, and try one step unless the lane is done."""
    remaining = state.until - state.t
    last = state.step >= remaining
    length = stored(jnp.where(last & (remaining > 0), remaining, state.step))
    step = stored(rosenbrock_step(rule, state.weights, length))

    weights, loss, descent = step.start.weights, step.start.loss, stored(step.start.descent)
    sample = jnp.stack([state.t, loss, descent])
    bracket = observe(state.bracket, rule.surface, problem.target_loss, weights, sample)
    failed = (state.failed > 0) | ~jnp.isfinite(loss + descent)
    failed |= state.step < SHORTEST_STEP
    solved = stop_when_solved & is_solved(rule.surface, weights, margin * loss)
    done = stored(failed | solved | (remaining <= 0) | (state.steps >= max_steps))

    size = jnp.maximum(jnp.abs(weights), jnp.abs(step.weights))
    scaled = magnify(rule.surface.form, weights, step.error) / (absolute_tol + problem.tol * size)
    mean_square = stored(total(stored(total(scaled**2, 1)), 0) / math.prod(size.shape[:2]))
    accept = stored(~done & (mean_square <= 1))
    # Single precision is ample for a step size, and its exp and log vectorise.
    factor = jnp.exp(jnp.log(mean_square.astype(jnp.float32)) * (-0.5 / tableau.ORDER))
    factor = jnp.fmin(jnp.fmax(_SAFETY * factor.astype(float), _LEAST_FACTOR), _MOST_FACTOR)
    arrival = bury(rule.surface.form, weights, step.weights)
    state = state._replace(
        weights=jnp.where(accept[None, None], arrival, weights),
        t=jnp.where(accept, jnp.where(last, state.until, state.t + length), state.t),
        step=jnp.where(done | (accept & last), state.step, length * factor),
        steps=jnp.where(done, state.steps, state.steps + 1),
        failed=jnp.where(failed, 1.0, 0.0),
        bracket=bracket,
    )
    return state, done


def _pack(state: State) -> Float[Array, "fields lanes"]:
    return jnp.concatenate([leaf.reshape(-1, leaf.shape[-1]) for leaf in jax.tree.leaves(state)])


def _unpack(table: Float[Array, "fields lanes"], like: State) -> Any:
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([math.prod(leaf.shape[:-1]) for leaf in leaves])
    parts = jnp.split(table, ends[:-1])
    shaped = [part.reshape(*leaf.shape[:-1], -1) for part, leaf in zip(parts, leaves, strict=True)]
    return jax.tree.unflatten(structure, shaped)
