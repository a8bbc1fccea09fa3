"""Where a run stalls, and why."""

import math
from typing import Any

import jax
import numpy as np

from jaxsing.dynamics.causes import cause, pairs_with
from jaxsing.dynamics.flow import flow
from jaxsing.dynamics.report import Crossing, Plateau, PlateauReport
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stalls import BAND, Stall, descent, find_stalls, slowest
from jaxsing.dynamics.trace import Trace, first_root, host_rows, resolved, sample, saved, zoom
from jaxsing.landscape.surface import Surface
from jaxsing.network.checks import is_traced
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows

_ABOVE_ROUNDING = 1e3  # A lower loss is too rough for a change of 10% to be timed.
_PATIENCE = 10.0  # In units of the rule's quickest time. `Outcome.MOVING` allows the same.
_CLEAR_OF_ERROR = 100.0  # An output weight within this many tolerances of 0 has no sign.
_CLEAR_OF_NOISE = 0.01  # The same under `sgd`, as a share of the teacher's Σ|v|.
_NOISE_FREE_SHARE = 0.1  # Of a noisy plateau's loss, the least that must outlast the noise.
_RELEASES = 5
_RELEASE_TIME = 1e8  # In units of the quickest time.


def plateaus(run: Any) -> PlateauReport:
    """Find where a run stalls, the singularity behind each stall, and each crossing of |z| = 1.

    Take a loss L at which log L falls slower than just before and after. It is a plateau if the
    run stays between 1.1 L and L/1.1 at least three times as long as in the band of the same
    width above, and as in the one below. A band that the run is never in does not count.
    Under `sgd`, the averaged flow must stall there too, which rules out the floor of the noise.

    Args:
        run: One run of `flow`, under any rule, or of `sgd`.

    >>> import jaxsing as js
    >>> js.plateaus(js.flow(js.guo.table_2_start(), js.guo.teacher(), t_end=6000))
    """
    if is_traced(run):
        raise TypeError("plateaus needs known values, so call it outside jit, vmap and grad")
    if np.ndim(run.loss) != 1:
        raise ValueError(
            f"run must be one run, got a batch of shape {np.shape(run.loss)[:-1]}; pick one from it"
        )
    teacher = host_rows(run.teacher)
    floor = max(_ABOVE_ROUNDING * float(_rounding(teacher)), np.finfo(float).tiny)
    exact = run if isinstance(run, Run) else None
    trace = saved(run) if exact is None else resolved(exact, floor)
    if len(trace.t) < 2:
        return PlateauReport((), ())
    if exact is None:
        stalls = _noisy_stalls(trace, run.teacher, floor)
        margin = _CLEAR_OF_NOISE
    else:
        settings = exact.settings
        quickest = _quickest_time(settings["rule"], settings["rate"], teacher)
        stalls = [_sharpen(stall, trace, exact) for stall in _stalls(trace, floor, quickest)]
        margin = min(_CLEAR_OF_ERROR * settings["tol"], _CLEAR_OF_NOISE)
    return PlateauReport(
        tuple(_describe(stall, trace, teacher) for stall in stalls),
        _crossings(trace, margin * np.abs(teacher[:, -1]).sum(), teacher, exact),
    )


@jax.jit
def _rounding(teacher: jax.Array) -> jax.Array:
    return Surface(teacher).rounding(teacher)


def _quickest_time(rule: str, rate: Any, teacher: np.ndarray) -> float:
    """The curvature is at most about 1 in the output weights, and (Σ|v|)² in the inner ones."""
    inner, outer = rate
    if rule != "natural":
        inner *= np.abs(teacher[:, -1]).sum() ** 2
    fastest = max(inner, 0 if rule == "bpwa" else outer)
    return 1 / fastest if fastest else math.inf


def _stalls(trace: Trace, floor: float, quickest: float) -> list[Stall]:
    curve = descent(trace.t, np.maximum(trace.loss, floor / 2))
    return find_stalls(curve, floor=floor, patience=_PATIENCE * quickest)


def _sharpen(stall: Stall, trace: Trace, run: Run) -> Stall:
    """Look closer at the level of a flow's plateau, and then at its two ends."""
    if 0 < stall.slowest < trace.t[-1]:
        closer = trace
        for _ in range(2):
            closer = zoom(run, *closer.around(stall.slowest))
            when, level = slowest(descent(closer.t, closer.loss))[0]
            stall = stall._replace(slowest=when, level=level)

    def passes(height: float, otherwise: float) -> float:
        if not trace.loss.min() < math.exp(height) < trace.loss[0]:
            return otherwise
        return first_root(trace, lambda part: part.loss - math.exp(height), run)

    end = passes(stall.level - BAND, trace.t[-1])
    return stall._replace(start=passes(stall.level + BAND, 0.0), end=end, left=end < trace.t[-1])


def _noisy_stalls(trace: Trace, teacher: MLP, floor: float) -> list[Stall]:
    """The stalls that the landscape causes. Those that noise causes melt away without it."""
    inner_moves = np.ptp(trace.weights[..., :-1], axis=0).any()
    rate = (float(inner_moves or not np.ptp(trace.outer, axis=0).any()), float(np.ptp(trace.outer, axis=0).any()))
    quickest = _quickest_time("gradient", rate, host_rows(teacher))

    def is_held(stall: Stall) -> bool:
        for index in np.unique(trace.t.searchsorted(np.linspace(stall.start, stall.end, _RELEASES))):
            released = flow(from_rows(trace.weights[index]), teacher, _RELEASE_TIME * quickest, rate=rate)
            lowest = max(floor, _NOISE_FREE_SHARE * math.exp(stall.level))
            if _stalls(saved(released), lowest, quickest):
                return True
        return False

    return list(filter(is_held, _stalls(trace, floor, quickest)))


def _describe(stall: Stall, trace: Trace, teacher: np.ndarray) -> Plateau:
    inside = (stall.start <= trace.t) & (trace.t <= stall.end)
    inside[np.abs(trace.t - stall.slowest).argmin()] = True
    times = (float(stall.start), float(stall.end), bool(stall.left))
    return Plateau(*times, math.exp(stall.level), *cause(trace.pick(inside), stall.slowest, teacher))


def _crossings(
    trace: Trace, margin: float, teacher: np.ndarray, run: Run | None
) -> tuple[Crossing, ...]:
    """Each passage of an output weight from beyond `margin` on one side of 0 to the other."""
    events = []
    for unit, outer in enumerate(trace.outer.T):
        clear = np.flatnonzero(np.abs(outer) > margin)
        for turn in np.flatnonzero(np.diff(np.sign(outer[clear]))):
            stretch = trace.pick(slice(clear[turn], clear[turn + 1] + 1))
            t = first_root(stretch, lambda part, unit=unit: part.outer[:, unit], run)
            events.append((t, unit + 1))
    if not events or trace.outer.shape[1] < 2:
        return ()
    times, units = map(list, zip(*sorted(events), strict=True))
    weights = trace.weights[trace.t.searchsorted(times)] if run is None else sample(run, np.array(times)).weights
    return tuple(
        Crossing(t, unit, pair, 1 if unit == pair[0] else -1)
        for t, unit, pair in zip(times, units, pairs_with(units, weights, teacher), strict=True)
    )
