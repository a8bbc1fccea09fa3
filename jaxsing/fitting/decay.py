"""Choose the weight decay from the data, along a path on which each fit starts from the last."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.curvature import log_volume
from jaxsing.fitting.loop import Descent, Settings
from jaxsing.fitting.objective import Problem, as_given
from jaxsing.fitting.table import Table, rows_of, with_columns

Run = Callable[[Table, np.ndarray, Settings], Descent]

# The path begins low, because units that a large decay has merged never part again.
_FIRST, _LEAST, _MOST = 1e-3, 1e-12, 1e4
_UP, _DOWN = math.sqrt(10), 0.1
_ITERATIONS = {True: 40, False: 150}  # At each decay: Gauss–Newton's, or those of L-BFGS.
_HELD_OUT = 0.2
# Scores are −2 log likelihood. Of those that are about as good, the largest decay is taken.
_AS_GOOD = 3.0
_FAR_WORSE = 30.0


def choose_decay(
    run: Run,
    table: Table,
    start: np.ndarray,
    settings: Settings,
    by_evidence: bool,
    generator: np.random.Generator,
) -> Descent:
    """The fit at the best decay: by MacKay's evidence, or else by the error on held-out rows."""
    table, score = (table, _evidence(table)) if by_evidence else _hold_out(table, generator)
    iterations = min(settings.max_iterations, _ITERATIONS[by_evidence])
    settings = settings._replace(max_iterations=iterations, tol=max(1e-2 / table.rows, 1e-6))
    path: list[tuple[float, Descent]] = []

    def visit(decay: float, start: np.ndarray) -> float:
        descent = run(table, start, settings._replace(decay=decay))
        path.append((float(np.nan_to_num(score(descent), nan=np.inf)), descent))
        return path[-1][0]

    def best() -> tuple[float, Descent]:
        return min(path, key=lambda visited: visited[0])

    # The first fit has the furthest to go, and would otherwise lose to its own continuation.
    visit(_FIRST, run(table, start, settings._replace(decay=_FIRST)).weights)
    while path[-1][0] < best()[0] + _FAR_WORSE and path[-1][1].settings.decay < _MOST:
        visit(path[-1][1].settings.decay * _UP, path[-1][1].weights)
    decay = _FIRST
    while _LEAST < decay >= best()[1].settings.decay / (_UP * 1.01):
        decay *= _DOWN
        visit(decay, best()[1].weights)
    as_good = (descent for score, descent in path if score <= best()[0] + _AS_GOOD)
    return max(as_good, key=lambda descent: descent.settings.decay)


def _evidence(table: Table) -> Callable[[Descent], float]:
    """By Laplace's approximation, with the noise at its best value. From MacKay, "A practical
    Bayesian framework for backpropagation networks".
    """

    def score(descent: Descent) -> float:
        decay, ridge = descent.settings.decay, descent.settings.ridge
        with table.hardware.context():
            volume = _volume(table.architecture, table.columns, descent.weights, decay, ridge)
        count = table.rows * table.architecture.outputs
        return count * math.log(descent.objective + 1e-300) + float(volume)

    return score


def _hold_out(
    table: Table, generator: np.random.Generator
) -> tuple[Table, Callable[[Descent], float]]:
    """The table with no weight on some rows, and the score on those."""
    held = generator.choice(table.rows, math.ceil(_HELD_OUT * table.rows), replace=False)
    columns = np.array(table.columns)
    test = columns[:, held]
    columns[-1, held] = 0

    def score(descent: Descent) -> float:
        rows = rows_of(table.architecture, test)
        with table.hardware.context():
            drive = np.asarray(_drive(table.architecture, rows.x, descent.weights))
        return rows.y.size * np.log(((rows.root * (drive - rows.drive)) ** 2).sum() + 1e-300)

    return with_columns(table, columns, table.rows), score


@functools.partial(jax.jit, static_argnums=0)
def _volume(
    architecture: Architecture, columns: Array, weights: Array, decay: Array, ridge: Array
) -> Array:
    unused = jnp.zeros(())
    rows, scale = rows_of(architecture, columns), jnp.ones(architecture.outputs)
    problem = Problem(architecture, rows, scale, decay, ridge, unused, unused)
    return log_volume(problem, as_given(problem, weights))


@functools.partial(jax.jit, static_argnums=0)
def _drive(architecture: Architecture, x: Array, weights: Array) -> Array:
    return architecture.layers(weights)[-1] @ architecture.forward(weights, x).features
