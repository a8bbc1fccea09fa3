"""Damped Gauss–Newton steps: on the projected error, or on all weights as Levenberg–Marquardt."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.fitting.algebra import solve
from jaxsing.fitting.architecture import Architecture, Vector
from jaxsing.fitting.curvature import Sample, full_matrix, projected_matrix, sample_rows
from jaxsing.fitting.methods import Move
from jaxsing.fitting.objective import Number, Problem, as_given, by_cholesky, gradient

_LEAST_FACTOR = 0.2  # Of the damping, after a step that did as the model promised.
_ROUNDING = 1e-13  # Relative, of the objective.
_TRAINLM_FIRST, _TRAINLM_FACTOR, _TRAINLM_MOST, _TRAINLM_LEAST = 1e-3, 10.0, 1e10, 1e-20


class _Memory(NamedTuple):
    weights: Vector  # The last that were accepted,
    objective: Number
    gradient: Float[Array, " moved"]  # and the quadratic model there.
    matrix: Float[Array, "moved moved"]
    damping: Number
    growth: Number  # Of the damping, at the next rejection.
    promised: Number  # The fall that the model predicts for the trial.
    sample: Sample | None


@dataclasses.dataclass(frozen=True)
class Damped:
    """With `projected`, BPWA's two phases with Kaufman's step. Otherwise MATLAB's `trainlm`."""

    projected: bool

    def moved(self, architecture: Architecture) -> int:
        """The number of weights that take the step."""
        return architecture.inner_size if self.projected else architecture.size

    def begin(self, problem: Problem, weights: Vector) -> _Memory:
        """The memory before the first trial."""
        size = self.moved(problem.architecture)
        sample = sample_rows(problem) if self.projected else None
        model, one = (jnp.zeros(size), jnp.zeros((size, size))), jnp.ones(())
        return _Memory(weights, jnp.inf * one, *model, one, one, one, sample)

    def step(self, problem: Problem, memory: _Memory, trial: Vector) -> Move:
        """Keep a trial that lowers the objective, and solve for the next."""
        here = (by_cholesky if self.projected else as_given)(problem, trial)
        size, first = len(memory.gradient), jnp.isinf(memory.objective)
        fall = memory.objective - here.point.objective
        # A fall below rounding cannot be seen, but the step still sharpens the weights.
        blur = _ROUNDING * memory.objective
        unseen = ~first & (memory.promised < blur) & (fall > -blur)
        accepted = (fall > 0) | unseen

        def model() -> tuple[Array, Array]:
            slope = gradient(problem, here)[:size]
            if self.projected:
                return slope, projected_matrix(problem, here, memory.sample)
            return slope, full_matrix(problem, here)

        slope, matrix = jax.lax.cond(
            accepted & (here.point.error > problem.goal), model, lambda: memory[2:4]
        )
        if self.projected:
            # Nielsen's rule.
            gain = jnp.where(unseen, 1, fall / memory.promised)
            factor = jnp.where(
                accepted, jnp.maximum(_LEAST_FACTOR, 1 - (2 * gain - 1) ** 3), memory.growth
            )
            largest = (matrix * jnp.eye(size)).max(0).max()
            damping = jnp.where(first, largest, memory.damping * factor) + 1e-300
            stuck = ~(damping <= 1e16 * largest)
        else:
            factor = jnp.where(accepted, 1 / _TRAINLM_FACTOR, _TRAINLM_FACTOR)
            damping = jnp.where(
                first, _TRAINLM_FIRST, jnp.fmax(memory.damping * factor, _TRAINLM_LEAST)
            )
            stuck = damping > _TRAINLM_MOST
        change = -solve(matrix + damping * jnp.eye(size), slope[:, None])[:, 0]
        weights = jnp.where(accepted, here.point.weights, memory.weights)
        objective = jnp.where(accepted, here.point.objective, memory.objective)
        promised = (change * (damping * change - slope)).sum()
        growth = jnp.where(accepted, 2.0, 2 * memory.growth)
        return Move(
            here.point,
            accepted,
            stuck,
            ~jnp.isfinite(slope).all(),
            weights + jnp.pad(change, (0, len(weights) - size)),
            _Memory(weights, objective, slope, matrix, damping, growth, promised, memory.sample),
        )
