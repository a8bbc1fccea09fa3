"""Train a small network on data."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxsing.fitting.arguments import (
    checked_architecture,
    checked_method,
    checked_weights,
    factorised,
    require_room,
)
from jaxsing.fitting.auto import auto
from jaxsing.fitting.blas import one_thread
from jaxsing.fitting.descent import Unguarded
from jaxsing.fitting.history import History
from jaxsing.fitting.loop import Descent, Settings, Status, descend
from jaxsing.fitting.models import to_model, to_vector
from jaxsing.fitting.progress import Progress
from jaxsing.fitting.result import Fit
from jaxsing.fitting.starts import INITS, Start, random_start
from jaxsing.fitting.table import Table, checked_columns, make_table
from jaxsing.landscape.pools import in_threads
from jaxsing.network.checks import number, require_x64, whole_number

_LARGEST_ON_ONE_THREAD = 512  # The side of a matrix.
_TOL = 1e-9


def fit(
    x: Any,
    y: Any,
    hidden: int | Sequence[int] | None = None,
    *,
    method: str = "auto",
    activation: Any = None,
    output_activation: Any = None,
    inner_bias: bool | None = None,
    outer_bias: bool | None = None,
    weights: Any = None,
    start: Any = None,
    init: str | None = None,
    standardize: bool | None = None,
    decay: float | None = None,
    rate: float | None = None,
    optimizer: Any = None,
    goal: float = 0.0,
    max_iterations: int | None = None,
    restarts: int | None = None,
    seed: Any = 0,
    progress: Callable[[int, float], Any] | bool | None = None,
) -> Any:
    """Fit a network to the rows of `x` and `y` by least squares. The default needs no tuning.

    Args:
        x: The inputs, with shape `(rows, n)` or `(rows,)`.
        y: The targets, with shape `(rows,)` or `(rows, m)`.
        hidden: The number of hidden units, or one number for each hidden layer.
        method: `"auto"`, `"bpwa"`, `"lm"`, `"elm"` or `"backprop"`. docs/fit.md describes them.
        activation: `"sigmoid"`, which is the default, any other name of `MLP`, or a JAX function.
        output_activation: An increasing one of those. By default the output is linear.
        inner_bias: Whether hidden units have biases. By default they do.
        outer_bias: The same for the outputs.
        weights: A weight for each row's squared error.
        start: An `MLP` or `DeepMLP` to begin from. It then fixes the five settings above `weights`.
        init: `"nguyen-widrow"`, or `"uniform"` for U[−1, 1]. The default suits the data.
        standardize: Whether to work in standard units. It does, unless BPWA is literal.
        decay: The penalty on the squared weights, in standard units. By default `"auto"` chooses
            it from the data unless there is a goal, and other methods use 0.
        rate: For `"bpwa"`, which it makes literal, or `"backprop"`. It multiplies the gradient of
            half the error.
        optimizer: For the same two: one from optax, or a function from `rate` to one.
        goal: Stop when the weighted sum of squared errors is this low.
        max_iterations: The most steps in one run. The default is 1,000.
        restarts: The most further starts that `"auto"` tries. By default, small problems get more.
        seed: Of the starts. A sequence or a range gives a list with a `Fit` for each.
        progress: Called with the iterations so far and the error. By default a long fit shows them
            on a terminal or in a notebook, and `False` hides them.

    >>> import numpy as np, jaxsing as js
    >>> x = np.linspace(-3, 3, 100)
    >>> result = js.fit(x, np.sin(x), hidden=5)
    >>> print(f"{result.predict([1.0])[0]:.3f}")
    0.841
    """
    require_x64()
    one_output, names = np.ndim(y) == 1, list(x.columns) if hasattr(x, "columns") else None
    x, y = checked_columns("x", x), checked_columns("y", y)
    if len(x) != len(y):
        raise ValueError(f"x and y must have the same number of rows, got {len(x)} and {len(y)}")
    choices = (hidden, activation, output_activation, inner_bias, outer_bias)
    architecture = checked_architecture(x.shape[1], y.shape[1], choices, start)
    if init is not None and (init not in INITS or start is not None):
        raise ValueError(f"init must be one of {list(INITS)}, and not with a start, got {init!r}")
    stepper, rate = checked_method(architecture, method, rate, optimizer, restarts)
    literal = method == "bpwa" and isinstance(stepper, Unguarded)
    limit = 1000 if max_iterations is None else max_iterations
    settings = Settings(
        decay=number("decay", 0 if decay is None else decay, at_least=0),
        max_iterations=whole_number("max_iterations", limit, at_least=0) * (method != "elm"),
        rate=rate,
        goal=number("goal", goal, at_least=0),
        tol=_TOL,
    )
    restarts = None if restarts is None else whole_number("restarts", restarts, at_least=0)
    many = isinstance(seed, range | list | tuple) or np.ndim(seed) > 0
    require_room(architecture, stepper, len(x), len(seed) if many else 1)
    seeds = [whole_number("seed", one, at_least=0) for one in (seed if many else [seed])]
    standardize = not literal if standardize is None else standardize
    weights, invert = checked_weights(weights, len(x)), method in ("bpwa", "elm")
    table = make_table(architecture, x, y, weights, standardize, invert=invert)
    given = None
    if start is not None:
        given = Start(checked_columns("start", to_vector(table, start))[:, 0])
    watcher = Progress(progress)

    def run(seed: int) -> Fit:
        if method == "auto":
            plan = (given, init, decay is None and not goal, restarts, seed)
            return _result(table, auto(stepper, table, settings, *plan, watcher), one_output, names)
        first = given or random_start(table, init, np.random.default_rng(seed))
        descent = descend(stepper, table, first.weights, settings, watcher)
        if method == "elm" and descent.status == Status.MAX_ITERATIONS:
            descent = descent._replace(status=Status.CONVERGED)
        return _result(table, [descent], one_output, names)

    is_small = factorised(architecture, stepper) <= _LARGEST_ON_ONE_THREAD
    with one_thread() if is_small else contextlib.nullcontext(), contextlib.closing(watcher):
        return _for_each(run, seeds, table, watcher) if many else run(seeds[0])


def _for_each(run: Callable[[int], Fit], seeds: list[int], table: Table, watcher: Progress) -> list:
    def task(place: int) -> tuple[int, Fit]:
        with table.hardware.context():
            return place, run(seeds[place])

    first = [run(seed) for seed in seeds[:1]]  # Alone, or every thread would compile.
    results = in_threads(task, iter(range(1, len(seeds))), table.hardware.workers, watcher.cancel)
    return first + [result for _, result in sorted(results)]


def _result(table: Table, descents: list[Descent], one_output: bool, names: list | None) -> Fit:
    """Join runs of which each went on from the one before."""
    traces: list[np.ndarray] = []
    last, iterations = descents[-1], 0
    if last.objective == np.inf:
        raise ValueError("the error is not finite at the start; check the activation and the start")
    for descent in descents:
        trace = descent.trace[bool(traces) :]
        trace[:, 0] += iterations
        traces.append(trace)
        iterations += descent.iterations
    trace = np.concatenate(traces) if traces[1:] else traces[0]
    kept = table._replace(hardware=None)  # type: ignore[arg-type]  # A device cannot be pickled.
    history = History(trace[:, 0].astype(int), trace[:, 1], trace[:, 2:], kept, one_output)
    model = to_model(table, last.weights, one_output)
    return Fit(model, last.error, last.status, iterations, last.settings.decay, history, names)
