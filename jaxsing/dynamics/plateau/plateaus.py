"""Where a run stalls, and why."""

import math

import numpy as np

from jaxsing.dynamics.plateau.causes import cause, pairs_with
from jaxsing.dynamics.plateau.noisy import noisy_stalls
from jaxsing.dynamics.plateau.report import Crossing, Plateau, PlateauReport
from jaxsing.dynamics.plateau.stalls import BAND, Stall, descent, find_stalls, patience, slowest
from jaxsing.dynamics.plateau.trace import Trace, first_root, resolved, sample, saved, zoom
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.landscape.exact import rounding
from jaxsing.network.checks import is_traced
from jaxsing.network.order import from_rows, host_rows

_ABOVE_ROUNDING = 1e3  # A lower loss is too rough for a change of 10% to be timed.
_CLEAR_OF_ERROR = 100.0  # An output weight within this many tolerances of 0 has no sign.
_CLEAR_OF_NOISE = 0.01  # The same under `sgd`. Both are shares of the teacher's Σ|v|.


def plateaus(run: Run | Training) -> PlateauReport:
    """Find where a run stalls, the singularity behind each stall, and each crossing of |z| = 1.

    Take a loss L at which log L falls more slowly than just before and after, and the band from
    1.1 L to L/1.1. The run's stay in that band is a plateau if it is sharp or long.

    - Sharp: it lasts three times as long as the stay in each band beside it.
    - Long: it lasts as long as the whole run before it, in which the loss halved. Afterwards the
      fall becomes 1.5 times as fast, unless the run ends first.

    Under `sgd` the averaged flow must stall there too, which rules out the floor of the noise.

    Args:
        run: One run of `flow`, under any rule, or of `sgd`.

    >>> import jaxsing as js
    >>> js.plateaus(js.flow(js.guo.table_2_start(), js.guo.teacher(), t_end=6000))
    Plateau  Start  End   Loss        Singularity            Pair
    1        59.05  2208  4.0198e-04  ELIMINATION of unit 1  (1, 2), 0.43 from opposite
    Crossing  t         z  Pair
    1         1104.852  1  (1, 2)
    """
    if not isinstance(run, Run | Training):
        raise TypeError(f"run must be the result of flow or sgd, got {type(run).__name__}")
    if is_traced(run):
        raise TypeError("plateaus cannot run under jit, vmap or grad")
    if run.loss.ndim != 1:
        raise ValueError(
            f"run must be one run, got a batch of shape {run.loss.shape[:-1]}; pick one from it"
        )
    return _of_flow(run.in_span) if isinstance(run, Run) else _of_training(run)


def _of_flow(run: Run) -> PlateauReport:
    run.task.require_plain("plateaus")
    teacher, settings = host_rows(run.teacher), run.settings
    size, floor = _scales(teacher)
    trace = resolved(run, floor)
    wait = patience(size, settings["rate"], settings["rule"], settings.get("damping", 0.0))
    stalls = find_stalls(trace.t, trace.loss, floor=floor, wait=wait)
    margin = min(_CLEAR_OF_ERROR * settings["tol"], _CLEAR_OF_NOISE) * size
    return PlateauReport(
        tuple(_describe(_sharpen(stall, trace, run), trace, teacher) for stall in stalls),
        _crossings(trace, margin, teacher, run),
    )


def _of_training(run: Training) -> PlateauReport:
    """With no teacher, the training error stands for the loss and the last student for it."""
    trace = saved(run.t, run.training_error if run.teacher is None else run.loss, run.students)
    if len(trace.t) < 2:
        return PlateauReport((), ())
    teacher = trace.weights[-1] if run.teacher is None else host_rows(run.teacher)
    size, floor = _scales(teacher)
    found = [_describe(s, trace, teacher) for s in noisy_stalls(trace, run.teacher, size, floor)]
    if run.teacher is None:
        # Only a singularity then sets a last stall apart from the best fit.
        found = [plateau for plateau in found if plateau.left or plateau.singularity]
    return PlateauReport(tuple(found), _crossings(trace, _CLEAR_OF_NOISE * size, teacher, None))


def _scales(teacher: np.ndarray) -> tuple[float, float]:
    """Σ|v|, and the lowest loss at which a plateau can be seen."""
    floor = max(_ABOVE_ROUNDING * float(rounding(from_rows(teacher), from_rows(teacher))), 1e-300)
    return float(np.abs(teacher[:, -1]).sum()), floor


def _sharpen(stall: Stall, trace: Trace, run: Run) -> Stall:
    """Look closer at the level of a flow's plateau, and then at its two ends."""
    closer = trace
    for _ in range(2 if 0 < stall.slowest < trace.t[-1] else 0):
        closer = zoom(run, *closer.around(stall.slowest))
        when, level, _ = slowest(descent(closer.t, np.maximum(closer.loss, 1e-300)))[0]
        stall = stall._replace(slowest=when, level=level)

    def passes(height: float, otherwise: float) -> float:
        if not trace.loss.min() < math.exp(height) < trace.loss[0]:
            return otherwise
        return first_root(trace, lambda part: part.loss - math.exp(height), run)

    end = passes(stall.level - BAND, trace.t[-1])
    return stall._replace(start=passes(stall.level + BAND, 0.0), end=end, left=end < trace.t[-1])


def _describe(stall: Stall, trace: Trace, teacher: np.ndarray) -> Plateau:
    inside = (stall.start <= trace.t) & (trace.t <= stall.end)
    inside[np.abs(trace.t - stall.slowest).argmin()] = True
    extent = (float(stall.start), float(stall.end), bool(stall.left), math.exp(stall.level))
    return Plateau(*extent, **cause(trace.pick(inside), stall.slowest, teacher)._asdict())


def _crossings(
    trace: Trace, margin: float, teacher: np.ndarray, run: Run | None
) -> tuple[Crossing, ...]:
    """Each passage of an output weight from beyond `margin` on one side of 0 to the other."""
    events = []
    for index, outer in enumerate(trace.outer.T):

        def weight(part: Trace, index: int = index) -> np.ndarray:
            return part.outer[:, index]

        clear = np.flatnonzero(np.abs(outer) > margin)
        for turn in np.flatnonzero(np.diff(np.sign(outer[clear]))):
            stretch = trace.pick(slice(clear[turn], clear[turn + 1] + 1))
            events.append((first_root(stretch, weight, run), index + 1))
    if not events or trace.outer.shape[1] < 2:
        return ()
    times, units = zip(*sorted(events), strict=True)
    then = trace.pick(trace.t.searchsorted(times)) if run is None else sample(run, np.array(times))
    pairs = pairs_with(list(units), then.weights, teacher)
    return tuple(
        Crossing(t, unit, pair, 1 if unit == pair[0] else -1)
        for t, unit, pair in zip(times, units, pairs, strict=True)
    )
