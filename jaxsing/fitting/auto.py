"""The method `"auto"`: BPWA's two phases with a better step, a chosen decay, and restarts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsing.fitting.damped import Damped
from jaxsing.fitting.decay import Run, choose_decay
from jaxsing.fitting.descent import LineSearch
from jaxsing.fitting.loop import Descent, Settings, Status, descend
from jaxsing.fitting.objective import as_given, by_cholesky
from jaxsing.fitting.starts import random_start
from jaxsing.fitting.table import Table, rows_of, some_rows

_MOST_FOR_GAUSS_NEWTON = 300  # Inner weights. L-BFGS is faster beyond.
_PAIRS = 10
# For each row. The first is a guard where there is no decay, and the second is at rounding.
_RIDGE, _LEAST_RIDGE = 1e-8, 1e-15
_FEWEST_FOR_A_SEARCH, _DECAY_IF_FEWER = 20, 1e-6  # So few rows cannot tell noise from signal.
_MOST_FOR_A_SEARCH, _ROWS_PER_WEIGHT = 20_000, 50  # The larger applies.
_RESTARTS = ((2**16, 14), (2**25, 2))  # Up to this many rows × weights², this many.
_EXACT = 1e-5  # Of the targets' sum of squares. No restart could do much better.
_TOL = 1e-6


def auto(
    table: Table,
    settings: Settings,
    given: np.ndarray | None,
    init: str | None,
    search: bool,
    restarts: int | None,
    seed: int,
    progress: Callable[[int, float], Any],
) -> list[Descent]:
    """The runs that lead to the best network, each going on from the one before."""
    architecture, part = table.architecture, table
    small = len(architecture.hidden) == 1 and architecture.inner_size <= _MOST_FOR_GAUSS_NEWTON
    method = Damped(projected=True) if small else LineSearch(by_cholesky, _PAIRS)
    least_ridge = _LEAST_RIDGE * architecture.hidden[-1]

    def run(table: Table, start: np.ndarray, settings: Settings) -> Descent:
        ridge = settings.ridge or (least_ridge if settings.decay else _RIDGE)
        return descend(method, table, start, settings._replace(ridge=ridge * table.mass), progress)

    if restarts is None:
        work = table.rows * architecture.size**2
        restarts = next((count for most, count in _RESTARTS if work <= most and given is None), 0)
    generator: Any = np.random.default_rng(seed) if given is None or search or restarts else None
    start = random_start(table, init, generator) if given is None else given
    settings, chain = settings._replace(tol=_TOL), []
    if search and table.rows < _FEWEST_FOR_A_SEARCH:
        settings = settings._replace(decay=_DECAY_IF_FEWER)
    elif search:
        # The right decay is the noise over the weights' spread, whatever the number of rows.
        enough = max(_MOST_FOR_A_SEARCH, _ROWS_PER_WEIGHT * architecture.size)
        if table.rows > enough:
            part = some_rows(table, generator.choice(table.rows, enough, replace=False))
        found = choose_decay(run, part, start, settings, small, generator)
        start, settings = found.weights, settings._replace(decay=found.settings.decay)

    best = run(table, start, settings)
    for _ in range(restarts):
        if best.status == Status.GOAL or (not settings.goal and _is_exact(table, best)):
            break
        other = run(table, random_start(table, init, generator), settings)
        if other.status == Status.GOAL or other.objective < best.objective:
            best = other
    chain.append(best)
    if best.status == Status.CONVERGED and not settings.decay:
        chain += _further(run, table, best, settings._replace(ridge=least_ridge))
    if best.status != Status.GOAL and architecture.output_activation is not None:
        # Inverting the activation on the targets distorts their errors, and so the right decay.
        last = Damped(projected=False) if small else LineSearch(as_given, _PAIRS)
        share = best.error / (table.error_scale[0] * best.objective + 1e-300) if search else 1.0
        settings = settings._replace(decay=settings.decay * share)
        chain.append(descend(last, table, chain[-1].weights, settings, progress))
    return chain


def _is_exact(table: Table, descent: Descent) -> bool:
    rows = rows_of(table.architecture, np.asarray(table.columns))
    return descent.error <= _EXACT * table.error_scale @ ((rows.root * rows.y) ** 2).sum(1)


def _further(run: Run, table: Table, best: Descent, settings: Settings) -> list[Descent]:
    """Take the guard away, so that a fit with no decay is exactly least squares, if H allows."""
    left = settings.max_iterations - best.iterations
    further = run(table, best.weights, settings._replace(max_iterations=left, tol=1e-13))
    return [further] if further.objective < best.objective else []
