"""Whether a reduced law's path moves as the full flow does."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxsing.singular.line import SingularLine
from jaxsing.singular.text import show

Series = Float[np.ndarray, " points"]
Path = tuple[Float[np.ndarray, "points n"], Series]  # u and z.

TOL = 1e-13  # Of the full flow. z moves by only u², so the default would not see it.
_MEASURABLE = 1e3 * TOL  # A smaller relative change could be integration error.
_WINDOW = 1 / 6  # The share of the time so far over which a rate is measured.
_GROWTH_AGREES, _SLOPE_AGREES = 0.05, 0.1
_NEGLIGIBLE = 0.01  # Both rates vanish at |z| = 1, so errors have this share of a scale as a floor.


class Comparison(NamedTuple):
    """One rate in the full flow and under the law, over the times `window`.

    `error` is their relative difference. `holds` is `None` if the motion is too small to measure.
    """

    full: float
    reduced: float
    error: float
    holds: bool | None
    window: tuple[float, float]

    def __str__(self) -> str:
        if self.holds is None:
            return "too small to measure"
        verdict = "holds" if self.holds else "fails"
        law = "no value" if np.isnan(self.reduced) else show(self.reduced)
        return f"{verdict}, {law} against the full flow's {show(self.full)}"


def compare(
    line: SingularLine, t: Series, full: Path, reduced: Path
) -> tuple[Comparison, Comparison]:
    """Compare d log‖u‖/dt and dh/dz, each on the latest window in which it can be measured."""
    end = np.arange(2, len(t))
    begin = np.minimum(np.abs(t - (1 - _WINDOW) * t[end, None]).argmin(1), end - 1)
    # The first axis is the full flow, and then the law.
    size, z = np.linalg.norm([full[0], reduced[0]], axis=-1), np.array([full[1], reduced[1]])
    with np.errstate(all="ignore"):
        pace = np.linalg.norm(reduced[0][end] @ line.H, axis=-1) / size[1, end]
        growth = np.log(size[:, end] / size[:, begin]) / (t[end] - t[begin])
        slope = (size[:, end] ** 2 - size[:, begin] ** 2) / 2 / (z[:, end] - z[:, begin])

    def moves(values: np.ndarray, scale: float) -> Bool[np.ndarray, " windows"]:
        seen = np.abs(values[:, end] - values[:, begin]) > _MEASURABLE * scale
        # Motion that the law predicts and the flow lacks is a measurement too.
        return (seen[0] | seen[1]) & np.isfinite(values[0, end])

    def judge(rates: np.ndarray, measurable: np.ndarray, scale: Any, agrees: float) -> Comparison:
        if not measurable.any():
            return Comparison(np.nan, np.nan, np.nan, None, (np.nan, np.nan))
        last = np.flatnonzero(measurable)[-1]
        with np.errstate(all="ignore"):
            errors = np.abs(rates[1] - rates[0]) / np.fmax(np.abs(rates[0]), _NEGLIGIBLE * scale)
        (exact, law), error = rates[:, last].tolist(), float(errors[last])
        window = float(t[begin[last]]), float(t[end[last]])
        return Comparison(exact, law, error, error <= agrees, window)

    return (
        judge(growth, moves(size, np.sqrt(1 + line.v @ line.v)), pace, _GROWTH_AGREES),
        judge(slope, moves(z, 1 + abs(z[1, 0])), line.w**2, _SLOPE_AGREES),
    )
