"""Choose the weight decay from the data, by fits along a path of decays."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.curvature import log_volume
from jaxsing.fitting.loop import Descent, Settings
from jaxsing.fitting.objective import Problem, as_given, is_penalised
from jaxsing.fitting.starts import Start
from jaxsing.fitting.table import Table, rows_of, spread, with_columns
from jaxsing.network.compiling import quick_options

Run = Callable[[Table, Start, Settings], Descent]
Path = list[tuple[Descent, Any]]  # Each fit, with its score.

_RANGE = 1e9  # The path goes at most this far each way from its first decay.
_START_SHARE = 0.03  # Of the objective, that the first decay may cost the start.
_UP, _DOWN = math.sqrt(10), 0.1
_FAR_LESS_EVIDENT = 100.0  # In −2 log evidence.
_FREEDOM_COST = 4.0  # Akaike's 2 smooths too little, because the units also choose their places.
_SUSPECT = 2e-4  # A smaller decay is checked on held-out rows.
_HELD_OUT, _FEWEST_TO_HOLD_OUT = 0.2, 20
_OUTLIER, _OUTLIER_SHARE = 20.0, 0.05  # A squared error over their mean, and over their sum.
_FAR_WORSE = 4.0  # Standard errors.


def choose_decay(
    run: Run,
    table: Table,
    start: Start,
    settings: Settings,
    has_curvature: bool,
    generator: np.random.Generator,
) -> Descent:
    """The fit at the chosen decay."""
    if not has_curvature:
        return _by_hold_out(run, table, start, settings, generator.permutation(table.rows))
    found, smoother = _by_evidence(run, table, start, settings)
    # The evidence takes class labels to be free of noise, and an outlier to be signal. A fit that
    # meets either is wild between the rows, which held-out rows show.
    suspect = found.settings.decay < _SUSPECT * _unit(table)
    outliers = _outliers(table, smoother)
    if table.rows < _FEWEST_TO_HOLD_OUT or not (suspect or len(outliers)):
        return found
    # Held out, an outlier would do no harm, and so the harm would not be seen.
    others = np.setdiff1d(np.arange(table.rows), outliers)
    second = _by_hold_out(run, table, start, settings, generator.permutation(others))
    return max(found, second, key=lambda descent: descent.settings.decay)


def gentle(table: Table, start: Start, decay: float) -> float:
    """`decay`, or less if that would flatten the start's steep units before they had learned."""
    inner = start.weights[: table.architecture.inner_size]
    return min(decay, _START_SHARE * spread(table) / (inner @ inner + 1e-300))


def _by_evidence(
    run: Run, table: Table, start: Start, settings: Settings
) -> tuple[Descent, list[Descent]]:
    """The decay of greatest evidence, or a larger one if an information criterion prefers it.

    The evidence is from MacKay, "A practical Bayesian framework for backpropagation networks". It
    is safe against fits to the noise, which fool the criterion, but it errs on the small side.
    The fits from its choice upward are returned too.
    """
    architecture, count = table.architecture, table.rows * np.count_nonzero(table.error_scale)

    def volume(descent: Descent, factor: float) -> float:
        # As an array, because JAX would compile for Python's floats and again for NumPy's.
        penalties = np.array([factor * descent.settings.decay, descent.settings.ridge])
        return float(
            _apply(_volume, table, table.columns, table.error_scale, descent.weights, *penalties)
        )

    def visit(decay: float, path: Path) -> tuple[Descent, float]:
        descent = run(table, Start(path[-1][0].weights), settings._replace(decay=decay))
        score = count * math.log(descent.objective + 1e-300) + volume(descent, 1)
        return descent, score if math.isfinite(score) else math.inf

    def information(descent: Descent) -> float:
        freedom = (volume(descent, 1 / 1.1) - volume(descent, 1.1)) / math.log(1.1**2)
        penalty = descent.settings.decay * is_penalised(architecture) @ descent.weights**2
        return count * math.log(max(descent.objective - penalty, 1e-300)) + _FREEDOM_COST * freedom

    # Each fit starts from the last. So the path begins low: units that have merged never part.
    settings = _brief(table, settings, 40)._replace(decay=gentle(table, start, 1e-3 * _unit(table)))
    rough = [(run(table, start, settings), math.inf)]
    path = _explore(visit(settings.decay, rough), visit, lambda a, b: a - b > _FAR_LESS_EVIDENT)
    larger = (d for d, _ in path if d.settings.decay >= _best(path)[0].settings.decay)
    smoother = sorted(larger, key=lambda descent: descent.settings.decay)
    return min(smoother, key=information), smoother


def _by_hold_out(
    run: Run, table: Table, start: Start, settings: Settings, candidates: np.ndarray
) -> Descent:
    """The largest decay whose error on held-out rows is within a standard error of the least."""
    held = candidates[: math.ceil(_HELD_OUT * table.rows)]
    columns = np.array(table.columns)
    whole = table.columns
    columns[-1, held] = 0
    table, settings = with_columns(table, columns, table.rows), _brief(table, settings, 150)

    def visit(decay: float, path: Path) -> tuple[Descent, Float[np.ndarray, " held"]]:
        # L-BFGS is slow to undo a fit to the noise, so a larger decay starts afresh.
        lower = path and decay < path[-1][0].settings.decay
        first = Start(path[-1][0].weights) if lower else start
        descent = run(table, first, settings._replace(decay=decay))
        return descent, _squared_errors(table, whole, descent)[held]

    def standard_errors(errors: np.ndarray, least: np.ndarray) -> float:
        return (errors - least).mean() / ((errors - least).std() + 1e-300) * math.sqrt(len(held))

    path = _explore(
        visit(gentle(table, start, 1e-2 * _unit(table)), []),
        visit,
        lambda a, b: standard_errors(a, b) > _FAR_WORSE,
    )
    as_good = (d for d, errors in path if not standard_errors(errors, _best(path)[1]) > 1)
    return max(as_good, key=lambda descent: descent.settings.decay)


def _unit(table: Table) -> float:
    """The weighted mean square of a target, which is 1 in standard units."""
    return spread(table) / (table.rows * np.count_nonzero(table.error_scale))


def _outliers(table: Table, descents: list[Descent]) -> Int[np.ndarray, " outliers"]:
    squares = np.array([_squared_errors(table, table.columns, descent) for descent in descents])
    share = max(_OUTLIER / table.rows, _OUTLIER_SHARE)
    return np.flatnonzero((squares > share * squares.sum(1, keepdims=True)).any(0))


def _squared_errors(table: Table, columns: Any, descent: Descent) -> Float[np.ndarray, " rows"]:
    return _apply(_errors, table, columns, descent.weights)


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
    least, most = decay / _RANGE, decay * _RANGE
    while not far_worse(path[-1][1], _best(path)[1]) and path[-1][0].settings.decay < most:
        path.append(visit(path[-1][0].settings.decay * _UP, path))
    while decay > least and _best(path)[0].settings.decay == decay:
        decay *= _DOWN
        path.append(visit(decay, [_best(path)]))
    return path


def _best(path: Path) -> tuple[Descent, Any]:
    return min(path, key=lambda visited: np.sum(visited[1]))


def _apply(function: Callable[..., Array], table: Table, *arrays: Any) -> np.ndarray:
    with table.hardware.context():
        return np.asarray(_compiled(function, table.hardware.device)(table.architecture, *arrays))


@functools.cache
def _compiled(function: Callable[..., Array], device: Any) -> Callable[..., Array]:
    return jax.jit(function, static_argnums=0, compiler_options=quick_options(device))


def _volume(
    architecture: Architecture,
    columns: Array,
    scale: Array,
    weights: Array,
    decay: Array,
    ridge: Array,
) -> Array:
    unused = jnp.zeros(())
    problem = Problem(
        architecture, rows_of(architecture, columns), scale, decay, ridge, unused, unused
    )
    return log_volume(problem, as_given(problem, weights))


def _errors(architecture: Architecture, columns: Array, weights: Array) -> Array:
    rows = rows_of(architecture, columns)
    drive = architecture.layers(weights)[-1] @ architecture.forward(weights, rows.x).features
    return ((rows.root * (architecture.output(drive)[0] - rows.y)) ** 2).sum(0)
