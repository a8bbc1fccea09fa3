"""The plateaus of a noisy run. Neither a lull in the noise nor its floor is one."""

import math

import numpy as np

from jaxsing.dynamics.flow import flow
from jaxsing.dynamics.plateau.stalls import BAND, Descent, Stall, descent, find_stalls, patience
from jaxsing.dynamics.plateau.trace import Trace, saved
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows

_FEWEST_RECORDS = 4  # Fewer can lie in one band by chance.
_HALVINGS = 10  # Noise can stop a fall for a few times as long as the loss takes to halve.
_RELEASES = 5
_RELEASE_TIME = 1e7  # In units of `patience`.
_SHARE = 0.25  # Of a stall's loss, the least that must outlast the noise.


def noisy_stalls(trace: Trace, teacher: MLP | None, size: float, floor: float) -> list[Stall]:
    """The stalls of a run of `sgd`. Given a teacher, the flow must stall there too."""
    moves = np.ptp(trace.weights, axis=0) > 0
    inner, outer = moves[:, :-1].any(), moves[:, -1].any()
    rate = (float(inner or not outer), float(outer or not inner))  # A layer may be frozen.
    wait = patience(size, rate)
    trace = trace._replace(loss=np.maximum(trace.loss, floor / 2))
    curve = descent(trace.t, trace.loss)
    shortest = min(wait, _HALVINGS * _quickest_halving(curve))

    def holds_flow(stall: Stall, record: int) -> bool:
        assert teacher is not None
        run = flow(from_rows(trace.weights[record]), teacher, _RELEASE_TIME * wait, rate=rate)
        t, loss, _ = saved(run.t, run.loss, run.students)
        # Only a run that went on to learn more shows that a brief stall is no floor.
        found = find_stalls(t, loss, floor=floor, wait=wait, under_way=stall.left)
        return any(other.level > stall.level + math.log(_SHARE) for other in found)

    kept: list[Stall] = []
    for stall in find_stalls(trace.t, trace.loss, floor=floor, wait=wait):
        records = trace.t.searchsorted(np.linspace(stall.start, stall.end, _RELEASES))
        if stall.end - stall.start < shortest or records[-1] - records[0] < _FEWEST_RECORDS:
            continue
        stall = _widen(stall, curve, np.log(trace.loss[records[0] : records[-1]]))
        if teacher is None or any(holds_flow(stall, record) for record in np.unique(records)):
            kept.append(stall)
    return _joined(kept)


def _joined(stalls: list[Stall]) -> list[Stall]:
    """Stalls that overlap are one, at the level of the longest."""
    joined: list[Stall] = []
    for stall in sorted(stalls):
        if joined and stall.start < joined[-1].end:
            both = (joined.pop(), stall)
            last = max(both, key=lambda part: part.end)
            longest = max(both, key=lambda part: part.end - part.start)
            stall = longest._replace(start=both[0].start, end=last.end, left=last.left)
        joined.append(stall)
    return joined


def _quickest_halving(curve: Descent) -> float:
    halved = curve.height - math.log(2)
    ends = np.interp(-halved, -curve.height, curve.t, right=np.inf)
    return float((ends - curve.t).min())


def _widen(stall: Stall, curve: Descent, heights: np.ndarray) -> Stall:
    """Give the band room for the scatter of log L, or noise would cut one plateau into several."""
    level, scatter = float(np.median(heights)), heights.std()
    top, bottom = level + BAND + 2 * scatter, level - BAND - scatter
    start, end = curve.time_at(top), curve.time_at(bottom)
    return Stall(start, end, level, stall.slowest, left=curve.height[-1] < bottom)
