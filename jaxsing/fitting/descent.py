"""Steps from the gradient alone: with a line search, or by a fixed rate or an optax optimiser."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.fitting.architecture import Vector
from jaxsing.fitting.methods import Move
from jaxsing.fitting.objective import Evaluation, Number, Problem, as_given, gradient
from jaxsing.landscape.lanes import select
from jaxsing.network.optimizers import built, in_types_of

Evaluate = Callable[[Problem, Vector], Evaluation]

_SUFFICIENT_FALL = 1e-4  # Of what the slope promises: Armijo's condition.
_BACKTRACK, _SHORTEST = 0.25, 1e-12


class _Memory(NamedTuple):
    weights: Vector  # The last that were accepted.
    objective: Number
    gradient: Vector
    moves: Float[Array, "pairs weights"]  # The newest first, with zeros for those not yet made.
    changes: Float[Array, "pairs weights"]  # Of the gradient over each move.
    scale: Number  # The inverse curvature along the last move.
    direction: Vector
    length: Number


@dataclasses.dataclass(frozen=True)
class LineSearch:
    """L-BFGS with backtracking, or with no `pairs`, gradient descent at Barzilai–Borwein's rate."""

    evaluate: Evaluate
    pairs: int

    def begin(self, problem: Problem, weights: Vector) -> _Memory:
        """The memory before the first trial."""
        zero, history, one = 0 * weights, jnp.zeros((self.pairs, len(weights))), jnp.ones(())
        return _Memory(weights, jnp.inf * one, zero, history, history, one, zero, one)

    def step(self, problem: Problem, memory: _Memory, trial: Vector) -> Move:
        """Keep a trial that lowers the objective enough, or else shorten the step."""
        here = self.evaluate(problem, trial)
        promised = -2 * memory.length * memory.gradient @ memory.direction
        accepted = here.point.objective < memory.objective - _SUFFICIENT_FALL * promised

        def advance() -> _Memory:
            slope, first = _moving(self.evaluate, problem, here), jnp.isinf(memory.objective)
            move, change = memory.length * memory.direction, slope - memory.gradient
            curved = move @ change > 1e-10 * jnp.linalg.norm(move) * jnp.linalg.norm(change)
            pushed = [
                jnp.vstack(both)[:-1] for both in [(move, memory.moves), (change, memory.changes)]
            ]
            moves, changes = select(curved, tuple(pushed), (memory.moves, memory.changes))
            scale = jnp.where(curved, move @ change / (change @ change), 2 * memory.scale)
            scale = jnp.where(first, 1 / (jnp.linalg.norm(slope) + 1e-300), scale)
            direction = -_two_loops(moves, changes, scale, slope)
            weights, objective, _ = here.point
            return _Memory(
                weights, objective, slope, moves, changes, scale, direction, jnp.ones(())
            )

        memory = jax.lax.cond(
            accepted, advance, lambda: memory._replace(length=_BACKTRACK * memory.length)
        )
        trial = memory.weights + memory.length * memory.direction
        broken = ~jnp.isfinite(memory.gradient).all()
        return Move(here.point, accepted, memory.length < _SHORTEST, broken, trial, memory)


@dataclasses.dataclass(frozen=True)
class Unguarded:
    """Every step is taken. An `optimizer` of `None` is the paper's eq. (8), at `problem.rate`."""

    evaluate: Evaluate
    optimizer: Any  # From optax, or a function from the rate to one.

    def begin(self, problem: Problem, weights: Vector) -> Any:
        """The optimiser's first state, in the precision that its later ones have."""
        state = () if self.optimizer is None else built(self.optimizer, problem.rate).init(weights)
        return in_types_of(jax.eval_shape(lambda: self.step(problem, state, weights).memory), state)

    def step(self, problem: Problem, memory: Any, trial: Vector) -> Move:
        """Step down the gradient of half the objective."""

        @jax.custom_jvp
        def half_objective(weights: Vector) -> Number:
            return self.evaluate(problem, weights).point.objective / 2

        def derivative(primals: tuple, tangents: tuple) -> tuple[Number, Number]:
            there = self.evaluate(problem, *primals)
            return there.point.objective / 2, _moving(self.evaluate, problem, there) @ tangents[0]

        half_objective.defjvp(derivative)
        here = self.evaluate(problem, trial)
        slope, (weights, objective, _) = _moving(self.evaluate, problem, here), here.point
        if self.optimizer is None:
            change = -problem.rate * slope
        else:
            for_searches = {"value": objective / 2, "grad": slope, "value_fn": half_objective}
            update = built(self.optimizer, problem.rate).update
            change, memory = update(slope, memory, weights, **for_searches)
        broken = ~jnp.isfinite(slope).all()
        return Move(here.point, jnp.array(True), jnp.array(False), broken, weights + change, memory)


def _moving(evaluate: Evaluate, problem: Problem, here: Evaluation) -> Vector:
    """The gradient, with exact zeros for the weights that `evaluate` solves for."""
    slope = gradient(problem, here)
    return slope if evaluate is as_given else slope.at[problem.architecture.inner_size :].set(0)


def _two_loops(moves: Array, changes: Array, scale: Number, slope: Vector) -> Vector:
    """Apply L-BFGS's estimate of the inverse Hessian."""
    products = (moves * changes).sum(1)
    weights = jnp.where(products > 0, 1 / products, 0.0)

    def remove(vector: Vector, pair: tuple) -> tuple[Vector, Number]:
        move, change, weight = pair
        share = weight * (move @ vector)
        return vector - share * change, share

    def restore(vector: Vector, pair: tuple) -> tuple[Vector, None]:
        move, change, weight, share = pair
        return vector + (share - weight * (change @ vector)) * move, None

    vector, shares = jax.lax.scan(remove, slope, (moves, changes, weights))
    return jax.lax.scan(restore, scale * vector, (moves, changes, weights, shares), reverse=True)[0]
