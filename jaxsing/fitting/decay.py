"""Choose the weight decay from the data, by fits along a path of decays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.curvature import log_volume
from jaxsing.fitting.loop import Descent, Settings
from jaxsing.fitting.objective import Problem, as_given, is_penalised
from jaxsing.fitting.table import Table, rows_of, with_columns

Run = Callable[[Table, np.ndarray, Settings], Descent]
Path = list[tuple[Descent, Any]]  # Each fit, with its score.

_LEAST, _MOST = 1e-12, 1e4
_UP, _DOWN = math.sqrt(10), 0.1
_FAR_LESS_EVIDENT = 100.0  # In −2 log evidence.
_FREEDOM_COST = 4.0  # Akaike's 2 smooths too little, because the units also choose their places.
_SUSPECT = 2e-4  # A smaller decay is checked on held-out rows.
_HELD_OUT = 0.2
_FAR_WORSE = 4.0  # Standard errors.


def choose_decay(
    run: Run,
    table: Table,
    start: np.ndarray,
    settings: Settings,
    has_curvature: bool,
    generator: np.random.Generator,
) -> Descent:
    """The fit at the chosen decay."""
    if not has_curvature:
        return _by_hold_out(run, table, start, settings, generator)
    found = _by_evidence(run, table, start, settings)
    if found.settings.decay > _SUSPECT * table.mass / table.rows:
        return found
    # Class labels look free of noise too, but a fit that meets each one is wild between them.
    second = _by_hold_out(run, table, start, settings, generator)
    return max(found, second, key=lambda descent: descent.settings.decay)


def _by_evidence(run: Run, table: Table, start: np.ndarray, settings: Settings) -> Descent:
    """The decay of greatest evidence, or a larger one if an information criterion prefers it.

    The evidence is from MacKay, "A practical Bayesian framework for backpropagation networks". It
    is safe against fits to the noise, which fool the criterion, but it errs on the small side.
    """
    architecture, count = table.architecture, table.rows * table.architecture.outputs

    def volume(descent: Descent, factor: float) -> float:
        penalties = (factor * descent.settings.decay, descent.settings.ridge)
        with table.hardware.context():
            return float(_volume(architecture, table.columns, descent.weights, *penalties))

    def visit(decay: float, path: Path) -> tuple[Descent, float]:
        descent = run(table, path[-1][0].weights, settings._replace(decay=decay))
        score = count * math.log(descent.objective + 1e-300) + volume(descent, 1)
        return descent, score if math.isfinite(score) else math.inf

    def information(descent: Descent) -> float:
        freedom = (volume(descent, 1 / 1.1) - volume(descent, 1.1)) / math.log(1.1**2)
        penalty = descent.settings.decay * is_penalised(architecture) @ descent.weights**2
        return count * math.log(max(descent.objective - penalty, 1e-300)) + _FREEDOM_COST * freedom

    # Each fit starts from the last. So the path begins low: units that have merged never part.
    settings = _brief(table, settings, 40)._replace(decay=1e-3 * table.mass / table.rows)
    rough = [(run(table, start, settings), math.inf)]
    path = _explore(visit(settings.decay, rough), visit, lambda a, b: a - b > _FAR_LESS_EVIDENT)
    larger = (d for d, _ in path if d.settings.decay >= _best(path)[0].settings.decay)
    return min(sorted(larger, key=lambda descent: descent.settings.decay), key=information)


def _by_hold_out(
    run: Run, table: Table, start: np.ndarray, settings: Settings, generator: np.random.Generator
) -> Descent:
    """The largest decay whose error on held-out rows is within a standard error of the least."""
    held = generator.choice(table.rows, math.ceil(_HELD_OUT * table.rows), replace=False)
    columns = np.array(table.columns)
    test: Any = rows_of(table.architecture, columns[:, held])
    columns[-1, held] = 0
    table, settings = with_columns(table, columns, table.rows), _brief(table, settings, 150)

    def visit(decay: float, path: Path) -> tuple[Descent, Float[np.ndarray, " held"]]:
        # L-BFGS is slow to undo a fit to the noise, so a larger decay starts afresh.
        lower = path and decay < path[-1][0].settings.decay
        descent = run(
            table, path[-1][0].weights if lower else start, settings._replace(decay=decay)
        )
        with table.hardware.context():
            output = np.asarray(_output(table.architecture, test.x, descent.weights))
        return descent, ((test.root * (output - test.y)) ** 2).sum(0)

    def standard_errors(errors: np.ndarray, least: np.ndarray) -> float:
        return (errors - least).mean() / ((errors - least).std() + 1e-300) * math.sqrt(len(held))

    path = _explore(
        visit(1e-2 * table.mass / table.rows, []),
        visit,
        lambda a, b: standard_errors(a, b) > _FAR_WORSE,
    )
    as_good = (d for d, errors in path if not standard_errors(errors, _best(path)[1]) > 1)
    return max(as_good, key=lambda descent: descent.settings.decay)


def _brief(table: Table, settings: Settings, iterations: int) -> Settings:
    """Changes of the error well below one row's share cannot alter the choice."""
    limit = min(settings.max_iterations, iterations)
    return settings._replace(max_iterations=limit, tol=max(1e-2 / table.rows, 1e-6))


def _explore(
    first: tuple[Descent, Any],
    visit: Callable[[float, Path], tuple[Descent, Any]],
    far_worse: Callable[[Any, Any], bool],
) -> Path:
    """Raise the decay until the fit is far worse. Then lower it for as long as that helps."""
    path, decay = [first], first[0].settings.decay
    while not far_worse(path[-1][1], _best(path)[1]) and path[-1][0].settings.decay < _MOST:
        path.append(visit(path[-1][0].settings.decay * _UP, path))
    while decay > _LEAST and _best(path)[0].settings.decay == decay:
        decay *= _DOWN
        path.append(visit(decay, [_best(path)]))
    return path


def _best(path: Path) -> tuple[Descent, Any]:
    return min(path, key=lambda visited: np.sum(visited[1]))


@functools.partial(jax.jit, static_argnums=0)
def _volume(
    architecture: Architecture, columns: Array, weights: Array, decay: Array, ridge: Array
) -> Array:
    unused = jnp.zeros(())
    rows, scale = rows_of(architecture, columns), jnp.ones(architecture.outputs)
    problem = Problem(architecture, rows, scale, decay, ridge, unused, unused)
    return log_volume(problem, as_given(problem, weights))


@functools.partial(jax.jit, static_argnums=0)
def _output(architecture: Architecture, x: Array, weights: Array) -> Array:
    features = architecture.forward(weights, x).features
    return architecture.output(architecture.layers(weights)[-1] @ features)[0]
