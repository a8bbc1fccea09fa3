"""The method `"auto"`: BPWA's two phases with a better step, a chosen decay, and restarts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.damped import Damped
from jaxsing.fitting.decay import choose_decay, gentle
from jaxsing.fitting.descent import LineSearch
from jaxsing.fitting.loop import Descent, Settings, Status, descend
from jaxsing.fitting.methods import Method
from jaxsing.fitting.objective import as_given, by_cholesky
from jaxsing.fitting.starts import Start, random_start
from jaxsing.fitting.table import Table, has_few_values, rows_of, some_rows, spread, without_copies

_MOST_FOR_GAUSS_NEWTON = 300  # Inner weights. L-BFGS is faster beyond.
_MOST_UNPROJECTED = 200_000  # Outputs × weights², which is the cost of a row if all weights move.
_PAIRS = 10
# For each row. The first is a guard where there is no decay, and the second is at rounding.
_RIDGE, _LEAST_RIDGE = 1e-8, 1e-15
_FADING_RIDGE, _FADING_DECAY = 5e-4, 1e-4  # For each row, and of the targets' sum of squares.
# Fewer rows cannot tell noise from signal. Labels, as in a truth table, need more.
_FEWEST_ROWS, _FEWEST_LABELS, _DECAY_IF_FEWER = 8, 20, 1e-6
_MOST_FOR_A_SEARCH, _ROWS_PER_WEIGHT = 20_000, 50  # The larger applies.
_RESTARTS = ((2**16, 14), (2**25, 2))  # Up to this many rows × weights², this many.
_EXACT = 1e-5  # Of the targets' sum of squares. No restart could do much better.
_TOL, _EXACT_TOL = 1e-6, 1e-13


def auto(
    method: Method,
    table: Table,
    settings: Settings,
    given: Start | None,
    init: str | None,
    search: bool,
    restarts: int | None,
    seed: int,
    progress: Callable[[int, float], Any],
) -> list[Descent]:
    """The runs that lead to the best network, each going on from the one before."""
    architecture, part = table.architecture, table
    least_ridge = _LEAST_RIDGE * architecture.hidden[-1]

    def run(table: Table, start: Start, settings: Settings) -> Descent:
        if start.is_random:
            settings = settings._replace(**_fading(table, method, start))
        ridge = settings.ridge or (least_ridge if settings.decay else _RIDGE)
        settings = settings._replace(ridge=ridge * table.mass)
        return descend(method, table, start.weights, settings, progress)

    if restarts is None:
        work = table.rows * architecture.size**2
        restarts = next((count for most, count in _RESTARTS if work <= most and given is None), 0)
    generator: Any = np.random.default_rng(seed) if given is None or search or restarts else None
    start = given or random_start(table, init, generator)
    settings = settings._replace(tol=_TOL)
    if search:
        # The right decay is the noise over the weights' spread, whatever the number of rows.
        enough = max(_MOST_FOR_A_SEARCH, _ROWS_PER_WEIGHT * architecture.size)
        if table.rows > enough:
            part = some_rows(table, generator.choice(table.rows, enough, replace=False))
        part = without_copies(part)  # Or they would seem to show that there is no noise.
        if _is_too_short(part) or not spread(part):
            settings = settings._replace(decay=_DECAY_IF_FEWER * part.mass / part.rows)
        else:
            found = choose_decay(run, part, start, settings, isinstance(method, Damped), generator)
            start, settings = Start(found.weights), settings._replace(decay=found.settings.decay)

    best = run(table, start, settings)
    for _ in range(restarts):
        if best.status == Status.GOAL or (not settings.goal and _is_exact(table, best)):
            break
        other = run(table, random_start(table, init, generator), settings)
        if other.status == Status.GOAL or other.objective < best.objective:
            best = other
    if best.status != Status.CONVERGED or settings.decay:
        return [best]
    # Take the guard away, so that a fit with no decay is exactly least squares, if H allows.
    left = settings.max_iterations - best.iterations
    unguarded = Settings(0.0, left, least_ridge, goal=settings.goal, tol=_EXACT_TOL)
    further = run(table, Start(best.weights), unguarded)
    return [best, further] if further.objective < best.objective else [best]


def auto_method(architecture: Architecture) -> Method:
    """The step that suits this network."""
    # Inverting an output activation on the targets would distort their errors, and the decay.
    projected = architecture.output_activation is None
    is_small = architecture.inner_size <= _MOST_FOR_GAUSS_NEWTON and (
        projected or architecture.outputs * architecture.size**2 <= _MOST_UNPROJECTED
    )
    if len(architecture.hidden) == 1 and is_small:
        return Damped(projected)
    return LineSearch(by_cholesky if projected else as_given, _PAIRS)


def _fading(table: Table, method: Method, start: Start) -> dict[str, Any]:
    """What suits a random start. Decay would flatten a deep network before it had learned."""
    if isinstance(method, Damped):
        return {"fading_ridge": _FADING_RIDGE * table.mass * method.projected}
    shallow = len(table.architecture.hidden) == 1
    return {"fading_decay": gentle(table, start, _FADING_DECAY * spread(table)) * shallow}


def _is_too_short(table: Table) -> bool:
    return table.rows < _FEWEST_ROWS or (table.rows < _FEWEST_LABELS and has_few_values(table))


def _is_exact(table: Table, descent: Descent) -> bool:
    rows = rows_of(table.architecture, np.asarray(table.columns))
    return descent.error <= _EXACT * table.error_scale @ ((rows.root * rows.y) ** 2).sum(1)
