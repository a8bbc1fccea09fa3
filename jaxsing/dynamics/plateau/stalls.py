"""Where a loss curve stalls. Only its shape counts, so the units of time and loss do not."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
from jaxtyping import Float

BAND = math.log(1.1)  # A plateau's loss stays within this of its level, on either side.
_CONTRAST = 3.0  # The time in a sharp plateau's band, over that in each band beside it.
_QUICKENING = 1.5  # The pace in some later band, over a long plateau's own.
_UNDER_WAY = math.log(2)  # How far log L must have fallen before a long plateau.


class Stall(NamedTuple):
    """A plateau, as far as the samples of a curve show it."""

    start: float
    end: float
    level: float  # log L where it falls slowest.
    slowest: float  # When that is.
    left: bool  # The run went on below the band.


class Descent(NamedTuple):
    """log L against time, strictly falling except at its two ends."""

    t: Float[np.ndarray, " points"]
    height: Float[np.ndarray, " points"]

    def time_at(self, height: float) -> float:
        """When the curve passes `height`, or the nearer end of the run if it never does."""
        if height >= self.height[0]:
            return float(self.t[0])
        return float(np.interp(-height, -self.height, self.t))

    def flank(self, edge: float, side: int) -> float | None:
        """The time taken to cross the band above or below `edge`, if the run is ever in it.

        Where the run covers only part of the band, its pace there stands for the rest.
        """
        far = np.clip(edge + side * 2 * BAND, self.height[-1], self.height[0])
        if (covered := side * (far - edge)) <= 0:
            return None
        return abs(self.time_at(far) - self.time_at(edge)) * 2 * BAND / covered


def patience(teacher_size: float, rate: Any, rule: str = "gradient", damping: float = 0.0) -> float:
    """Ten times a rule's quickest time, as in the test for `Outcome.MOVING`.

    The curvature is at most about 1 in the output weights, and (Σ|v|)² in the inner ones.
    """
    inner, outer = rate
    fastest = max(inner * teacher_size**2, outer * (rule != "bpwa"))
    quickest = 1 / fastest if fastest else math.inf
    return 10 * (1 / max(rate) + damping * quickest if rule == "natural" else quickest)


def descent(t: Float[np.ndarray, " points"], loss: Float[np.ndarray, " points"]) -> Descent:
    """The closest falling curve. Each stretch where noise makes the loss rise becomes one point."""
    fit = scipy.optimize.isotonic_regression(np.log(loss), increasing=False)
    first, last = fit.blocks[:-1], fit.blocks[1:] - 1
    times = np.concatenate([t[:1], (t[first] + t[last]) / 2, t[-1:]])
    heights = np.concatenate([fit.x[:1], fit.x[first], fit.x[-1:]])
    times, distinct = np.unique(times, return_index=True)
    return Descent(times, heights[distinct])


def slowest(curve: Descent) -> Float[np.ndarray, "points 3"]:
    """The time, height and pace wherever the fall is slower than beside it, slowest first."""
    pace = -np.diff(curve.height) / np.diff(curve.t)
    beside = np.pad(pace, 1, constant_values=np.inf)
    dips = np.flatnonzero((pace <= beside[:-2]) & (pace <= beside[2:]))
    dips = dips[np.argsort(pace[dips], kind="stable")]
    points = np.stack(curve, axis=1)
    middles = (points[:-1] + points[1:]) / 2
    # A fall that is slowest in the first or last interval is slowest at that end of the run.
    middles[0], middles[-1] = points[0], points[-1]
    return np.column_stack([middles, pace])[dips]


def find_stalls(
    t: np.ndarray, loss: np.ndarray, *, floor: float, wait: float, under_way: bool = False
) -> list[Stall]:
    """The plateaus above the loss `floor`, in order of time.

    A run that is in one band from its start to its end has no other pace to be compared with.
    It is on a plateau if it lasts for `wait`. A curve that is `under_way` continues an earlier one.
    """
    if len(t) < 2:
        return []
    curve = descent(t, np.maximum(loss, floor / 2))
    stalls: list[Stall] = []
    for when, level, pace in slowest(curve):
        if level <= math.log(floor) or any(abs(level - s.level) < 2 * BAND for s in stalls):
            continue
        start, end = curve.time_at(level + BAND), curve.time_at(level - BAND)
        stall = Stall(start, end, level, when, left=curve.height[-1] < level - BAND)
        begun = under_way or level < curve.height[0] - _UNDER_WAY
        if _is_sharp(curve, stall, wait) or (begun and _is_long(curve, stall, pace, floor)):
            stalls.append(stall)
    return sorted(stalls)


def _is_sharp(curve: Descent, stall: Stall, wait: float) -> bool:
    flanks = [curve.flank(stall.level + side * BAND, side) for side in (1, -1)]
    needed = max((_CONTRAST * time for time in flanks if time is not None), default=wait)
    return stall.end - stall.start >= needed


def _is_long(curve: Descent, stall: Stall, pace: float, floor: float) -> bool:
    if stall.end < 2 * stall.start:
        return False
    # Near a solution the loss is a sum of exponentials, whose logarithm never falls faster again.
    edges = np.arange(stall.level - BAND, max(curve.height[-1], math.log(floor)), -2 * BAND)
    later = (curve.flank(edge, -1) or math.inf for edge in edges)
    return not stall.left or any(2 * BAND / time > _QUICKENING * pace for time in later)
