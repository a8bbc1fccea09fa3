"""The one training loop. It is compiled, and runs in stretches so that it can be watched."""

import functools
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from jaxsing.fitting.architecture import Architecture, Vector
from jaxsing.fitting.methods import Method
from jaxsing.fitting.objective import Number, Point, Problem
from jaxsing.fitting.table import Table, rows_of
from jaxsing.landscape.hardware import Hardware
from jaxsing.landscape.lanes import put, select
from jaxsing.network.compiling import quick_options
from jaxsing.network.pace import Pace

_FEWEST_TRIALS, _MOST_TRIALS = 3, 128  # In one stretch, which allocates its memory afresh.
_FIRST_STRETCH = 2**32  # Rows × weights² × trials.
_CALM_ITERATIONS = 5
_DECAY_FADE, _RIDGE_FADE = 0.96, 0.5  # In each iteration.
_WORSE = 1.05  # Than the start. An optimiser that begins at a minimum jitters by less.
_EXACT = 1e-28  # An objective that is zero to rounding, for each row.
_MOST_RECORDS = 1024


class Status(IntEnum):
    """Why a fit stopped."""

    GOAL = 1
    """The error reached the goal."""
    CONVERGED = 2
    """No step lowers the objective by enough to matter. That can be at a poor local minimum."""
    MAX_ITERATIONS = 3
    """The iterations ran out."""
    DIVERGED = 4
    """The fit failed: its error or gradient was not finite, or it ended above where it began."""


class Settings(NamedTuple):
    """Of one run of the loop. None of them causes a compilation."""

    decay: float
    max_iterations: int
    ridge: float = 0.0
    rate: float = 0.0
    goal: float = 0.0
    tol: float = 0.0  # Relative falls of the objective below this, several in a row, are the end.
    # More of each at first, to keep units from saturating before they have found their places.
    fading_decay: float = 0.0
    fading_ridge: float = 0.0


class Descent(NamedTuple):
    """One run of the loop, on the host and in standard units."""

    weights: Float[np.ndarray, " weights"]  # The best iterate.
    objective: float
    error: float
    status: Status
    iterations: int
    trace: Float[np.ndarray, "records 2+weights"]  # The iteration, the error and the weights.
    settings: Settings


class _State(NamedTuple):
    # The host reads the first fields. They are all floats, so that a call returns one array.
    status: Number
    iterations: Number
    best: Point
    first: Number  # The objective at the start,
    last: Number  # and at the last iteration.
    calm: Number
    trial: Vector
    memory: Any


def descend(
    method: Method,
    table: Table,
    start: Float[np.ndarray, " weights"],
    settings: Settings,
    progress: Callable[[int, float], Any],
) -> Descent:
    """Run `method` from `start`. Where the stretches end changes no result."""
    size, rows = len(start), table.columns.shape[1]
    program, state = _program(method, table.architecture, table.hardware, table.columns.shape)
    pace = Pace(_FIRST_STRETCH // (rows * size**2), fewest=_FEWEST_TRIALS, most=_MOST_TRIALS)
    trace, done = np.empty((0, 2 + size)), -1
    while True:
        with pace.stretch() as trials:
            numbers = np.concatenate([(trials, done < 0, *settings), table.error_scale, start])
            state, report = program(numbers, table.columns, state)
            report = np.asarray(report)
        status, iterations = int(report[0]), int(report[1])
        fresh = report[size + 4 :].reshape(-1, 2 + size)[: iterations - done]
        trace = _thinned(np.concatenate([trace, fresh]), iterations)
        if status:
            weights, (objective, error) = report[2 : size + 2], report[size + 2 : size + 4].tolist()
            ending = (Status(status), max(iterations, 0))
            return Descent(weights, objective, error, *ending, trace, settings)
        progress(iterations - max(done, 0), float(report[size + 3]))
        done = iterations


def _thinned(trace: np.ndarray, iterations: int) -> np.ndarray:
    """The last record, and of the others every second, fourth and so on, if there are many."""
    if iterations <= _MOST_RECORDS:
        return trace
    stride = 2 ** ((iterations - 1) // _MOST_RECORDS).bit_length()
    return trace[(trace[:, 0] % stride == 0) | (trace[:, 0] == iterations)]


@functools.lru_cache(maxsize=128)
def _program(
    method: Method, architecture: Architecture, hardware: Hardware, shape: tuple[int, ...]
) -> tuple[Callable, Array]:
    """The compiled stretch, and a state to give its first call."""

    def stretch(numbers: Array, columns: Array, packed: Array | None) -> tuple[Array, Array]:
        scalars, scale, start = jnp.split(numbers, [count, count + architecture.outputs])
        trials, fresh, *rest = scalars
        settings: Any = Settings(*rest)
        rows = rows_of(architecture, columns)
        problem = Problem(
            architecture, rows, scale, settings.decay, settings.ridge, settings.rate, settings.goal
        )
        zero, unknown = jnp.zeros(()), jnp.array(jnp.inf)
        best, memory = Point(start, unknown, unknown), method.begin(problem, start)
        state = _State(zero, zero - 1, best, unknown, unknown, zero, start, memory)
        begun, unpack = ravel_pytree(state)
        if packed is None:
            return begun, begun
        state = unpack(jnp.where(fresh > 0, begun, packed))
        state, trace = _run(method, problem, settings, state, trials)
        packed = ravel_pytree(state)[0]
        return packed, jnp.concatenate([packed[: architecture.size + 4], trace.ravel()])

    count = 2 + len(Settings._fields)
    options: Any = {"xla_cpu_prefer_vector_width": 512} if hardware.device.platform == "cpu" else {}
    options |= quick_options(hardware.device)
    with hardware.context():
        numbers = np.zeros(count + architecture.outputs + architecture.size)
        columns = jax.ShapeDtypeStruct(shape, float)
        blank = np.zeros(jax.eval_shape(stretch, numbers, columns, None)[0].shape)
        blank = jax.device_put(blank, hardware.device)
        return jax.jit(stretch).lower(numbers, columns, blank).compile(options), blank


def _run(
    method: Method, problem: Problem, settings: Any, state: _State, trials: Number
) -> tuple[_State, Float[Array, "trials 2+weights"]]:
    before, exact = state.iterations, _EXACT * (problem.rows.root**2).sum()

    def attempt(carry: tuple[Array, _State, Array]) -> tuple[Array, _State, Array]:
        count, state, trace = carry
        now = problem._replace(
            decay=problem.decay + settings.fading_decay * _DECAY_FADE**state.iterations,
            ridge=problem.ridge + settings.fading_ridge * _RIDGE_FADE**state.iterations,
        )
        point, accepted, stuck, broken, trial, memory = method.step(now, state.memory, state.trial)
        weights, objective, error = point
        row = jnp.concatenate([jnp.stack([state.iterations + 1, error]), weights])
        trace = put(trace, row, (state.iterations - before).astype(int))
        iterations = state.iterations + accepted
        first = jnp.where(state.iterations < 0, objective, state.first)
        slight = jnp.abs(state.last - objective) < settings.tol * objective
        calm = jnp.where(accepted, slight * (state.calm + 1), state.calm)
        reached = accepted & (error <= settings.goal) & (settings.goal > 0)
        last = jnp.where(accepted, objective, state.last)
        settled = stuck | (calm >= _CALM_ITERATIONS) | (last < exact)
        out_of_time = iterations >= settings.max_iterations
        # A run that blows up can come to rest too, with every unit saturated.
        worse = (settled | out_of_time) & (last > _WORSE * first + exact)
        failed = broken | worse | ~jnp.isfinite(last)
        status = jnp.select(
            [reached, failed, settled, out_of_time],
            [Status.GOAL, Status.DIVERGED, Status.CONVERGED, Status.MAX_ITERATIONS],
        )
        # Of iterates that differ only by rounding, the later is the sharper.
        better = accepted & ((objective <= state.best.objective * (1 + 1e-13)) | reached)
        best = select(better & jnp.isfinite(objective), point, state.best)
        state = _State(1.0 * status, iterations, best, first, last, calm, trial, memory)
        return count + 1, state, trace

    trace = jnp.zeros((_MOST_TRIALS, 2 + len(state.trial)))
    return jax.lax.while_loop(
        lambda carry: (carry[0] < trials) & (carry[1].status == 0),
        attempt,
        (jnp.array(0), state, trace),
    )[1:]
