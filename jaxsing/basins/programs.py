"""The four compiled programs of a sweep, callable on host arrays of any number of starts."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.basins.engine import advance
from jaxsing.basins.hardware import Plan
from jaxsing.dynamics.hitting import hitting_time
from jaxsing.dynamics.problem import Problem, State, begin, judge
from jaxsing.landscape.lanes import stored
from jaxsing.singular.diagnosis import Diagnosis, identify


class Program:
    """`function(shared, queue, count)`, compiled once for a queue of fixed capacity.

    A queue is a tree of arrays with the starts on the last axis.
    """

    def __init__(self, function: Callable[..., Any], plan: Plan, capacity: int):
        self._jitted = jax.jit(function, compiler_options=plan.compiler_options)
        self._capacity = capacity
        self._compiled: Any = None
        self._compiling = threading.Lock()

    def __call__(self, shared: Any, queue: Any) -> Any:
        """Run on every start in `queue`, and return NumPy arrays."""
        count = jax.tree.leaves(queue)[0].shape[-1]
        parts = [
            self._run(shared, take(queue, slice(first, first + self._capacity)))
            for first in range(0, count, self._capacity)
        ]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=-1), *parts)

    def _run(self, shared: Any, queue: Any) -> Any:
        def pad(leaf: np.ndarray) -> np.ndarray:
            padded = np.zeros((*leaf.shape[:-1], self._capacity), leaf.dtype)
            padded[..., :count] = leaf
            return padded

        count = jax.tree.leaves(queue)[0].shape[-1]
        arguments = (shared, jax.tree.map(pad, queue), np.int64(count))
        with self._compiling:
            if self._compiled is None:
                self._compiled = self._jitted.lower(*arguments).compile()
        return jax.tree.map(lambda leaf: np.asarray(leaf)[..., :count], self._compiled(*arguments))


class Programs(NamedTuple):
    """Set starts up, move them, sort their states, and examine those at rest."""

    begin: Program
    advance: Program
    judge: Program
    identify: Program


def take(queue: Any, index: Any) -> Any:
    """Some starts of a queue."""
    return jax.tree.map(lambda leaf: leaf[..., index], queue)


@functools.cache
def programs(plan: Plan, shapes: tuple, device: Any) -> Programs:
    """The programs for one plan. The shapes of the networks and the device are part of the key."""
    return Programs(
        Program(_by_block(plan, lambda problem, block: begin(problem, *block)), plan, plan.capacity),
        Program(functools.partial(advance, plan), plan, plan.capacity),
        Program(_by_block(plan, _judge), plan, plan.capacity),
        Program(_by_block(plan, _identify), plan, 8 * plan.lanes),
    )


def _judge(problem: Problem, state: State) -> tuple[Diagnosis, Array]:
    return judge(problem, state), hitting_time(state.bracket, problem.target_loss)


def _identify(problem: Problem, block: tuple[State, Diagnosis]) -> Diagnosis:
    state, verdict = block
    return identify(state.setting(problem), state.weights, verdict)


def _by_block(plan: Plan, function: Callable[[Problem, Any], Any]) -> Callable[..., Any]:
    """Apply `function` to one block of lanes after another."""

    def program(problem: Problem, queue: Any, count: Array) -> Any:
        def on_block(index: Any) -> Any:
            def cut(leaf: Array) -> Array:
                return jax.lax.dynamic_slice_in_dim(leaf, index * plan.lanes, plan.lanes, -1)

            return stored(function(problem, stored(jax.tree.map(cut, queue))))

        def fill(index: Array, results: Any) -> Any:
            def paste(whole: Array, part: Array) -> Array:
                return jax.lax.dynamic_update_slice_in_dim(whole, part, index * plan.lanes, -1)

            return jax.tree.map(paste, results, on_block(index))

        on_block = jax.jit(on_block)  # So that it is traced once, and not again for its shapes.
        capacity = jax.tree.leaves(queue)[0].shape[-1]
        empty = jax.tree.map(
            lambda part: jnp.zeros((*part.shape[:-1], capacity), part.dtype),
            jax.eval_shape(on_block, count),
        )
        return jax.lax.fori_loop(0, (count + plan.lanes - 1) // plan.lanes, fill, empty)

    return plan.kernel(program)
