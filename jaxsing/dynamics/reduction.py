"""A reduced law beside a singular line, measured against the full flow."""

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.integrate
from jaxtyping import Float

from jaxsing.dynamics.arguments import checked_time
from jaxsing.dynamics.comparison import TOL, Comparison, Series, compare
from jaxsing.dynamics.flow import flow
from jaxsing.dynamics.run import Run
from jaxsing.network.checks import check_range, is_traced
from jaxsing.singular.coordinates import Coordinates, coordinates
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, dataset, table
from jaxsing.singular.laws import Law, checked_law
from jaxsing.singular.line import SingularLine
from jaxsing.singular.text import show

_ESCAPED = 1e6  # A law is followed until u or z is this large. The paper's can blow up.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ReducedRun:
    """The path of a reduced law, beside the full flow from the same start. See `reduced_flow`.

    Attributes:
        t: The saved times, which are those of `run`.
        u, z: The law's path. It is NaN once either has passed 1e6.
        growth_rate: d log‖u‖/dt in both. It holds within 5%.
        dh_dz: dh/dz in both. It holds within 10%.
        full: The full flow's coordinates at those times.
        run: The full flow.
        line: The singular line.
        law: The name of the law.
    """

    t: Series
    u: Float[np.ndarray, "points n"]
    z: Series
    growth_rate: Comparison
    dh_dz: Comparison
    full: Coordinates
    run: Run
    line: SingularLine
    law: str

    @property
    def h(self) -> Series:
        """‖u‖²/2 on the law's path."""
        return np.vecdot(self.u, self.u) / 2

    @property
    def holds(self) -> bool:
        """Whether both rates were measured, and agree with the full flow."""
        return bool(self.growth_rate.holds and self.dh_dz.holds)

    def curve(self, z: Any) -> Float[np.ndarray, "*z"]:
        """The law's h(z) through the start."""
        return self.line.curve(z, self.law, through=(self.z[0], self.h[0]))

    def plot(self) -> Figure:
        """Draw the law's h, z and path over those of the full flow."""
        from jaxsing.plot.line import reduced_figure

        return reduced_figure(self)

    def to_xarray(self) -> Dataset:
        """The law's `z`, `h` and `u` along `t`, and the full flow's as `full_z` and so on."""
        variables = along("t", z=self.z, h=self.h, full_z=self.full.z, full_h=self.full.h)
        variables |= along("t", "input", u=self.u, full_u=self.full.u)
        return dataset(variables, {"t": self.t}, law=self.law, holds=self.holds)

    def to_pandas(self) -> DataFrame:
        """A row for each saved time."""
        return table(self.to_xarray(), ["t"], ["z", "h", "u", "full_z", "full_h", "full_u"])

    def __repr__(self) -> str:
        return (
            f"ReducedRun({self.law} law from z = {show(self.z[0])} to t = {show(self.t[-1])}; "
            f"growth rate {self.growth_rate}; dh/dz {self.dh_dz})"
        )


def reduced_flow(
    line: SingularLine, z: Any, u: Any = 1e-3, t_end: Any = None, *, law: str = "corrected"
) -> ReducedRun:
    """Follow a reduced law from (v*, w*, u, z) at η = 1, and check it against the full flow.

        corrected:  du/dt = 2 (1 − z²)/(1 + z²) H u     dz/dt = −4z/(1 + z²) uᵀHu/w*²
        paper:      du/dt = 2 (1 − z²) H u              dz/dt = −z (3 + z²) uᵀHu/w*²

    The second is eqs. (53) and (54). The two paths are compared over the last sixth of the run,
    or over the latest such window in which the motion is large enough to measure.

    Args:
        line: The result of `singular_line`.
        z, u: The start. One number for `u` stands for that multiple of `line.directions[0]`.
        t_end: When to stop. The default is 0.5/|λ|, for the largest eigenvalue λ of H.
        law: `"corrected"` or `"paper"`.

    >>> import jaxsing as js
    >>> line = js.singular_line(js.MLP([[1.2, 0.1], [1.2, -0.1]], [0.5, 0.5]))
    >>> js.reduced_flow(line, z=0.5).holds, js.reduced_flow(line, z=0.5, law="paper").holds
    (True, False)
    """
    if not isinstance(line, SingularLine):
        raise TypeError(f"line must come from singular_line, got {type(line).__name__}")
    if is_traced((z, u, t_end)):
        raise TypeError("reduced_flow cannot run under jit, vmap or grad")
    equations, start = checked_law(law), line.coordinates(z, u)
    if start.batch_shape:
        raise ValueError(f"z and u must be one start, got a batch of shape {start.batch_shape}")
    z, u = float(start.z), np.asarray(start.u)
    check_range("|z|", abs(z), at_most=_ESCAPED / 10)
    check_range("‖u‖", math.hypot(*u), at_most=_ESCAPED / 10)
    if not u.any():
        raise ValueError("u must not be 0: a student on the line does not move")
    if not line.eigenvalues.any():
        raise ValueError(
            "H vanishes on this line, as it does when the narrow student is exact, "
            "so the reduced laws predict no motion; use flow"
        )
    t_end = checked_time("t_end", 0.5 / abs(line.eigenvalues[0]) if t_end is None else t_end)
    if not t_end:
        raise ValueError("t_end must be above 0")

    run = flow(start.student, line.teacher, t_end, tol=TOL)
    t, full = np.asarray(run.t), coordinates(run.students, line.pair, line.singularity)
    path = _follow(equations, line, z, u, t)
    comparisons = compare(line, t, (np.asarray(full.u), np.asarray(full.z)), path)
    return ReducedRun(t, *path, *comparisons, full, run, line, law)


def _follow(
    law: Law, line: SingularLine, z: float, u: np.ndarray, t: Series
) -> tuple[np.ndarray, Series]:
    """Along H's eigenvectors u is u₀ exp(λτ), with dτ/dt = growth(z). So two numbers suffice."""
    fastest = abs(line.eigenvalues[0])
    rates, start = line.eigenvalues / fastest, line.directions @ u
    rates = np.where(start == 0, 0.0, rates)  # Otherwise zero would meet an overflow.

    def point(state: np.ndarray) -> tuple[np.ndarray, Any]:
        return start * np.exp(np.multiply.outer(state[0], rates)), z * np.exp(state[1])

    def field(_: float, state: np.ndarray) -> list[float]:
        parts, z = point(state)
        return [law.growth(z), -law.drift(z) * (rates @ parts**2) / line.w**2]

    def room(_: float, state: np.ndarray) -> float:
        parts, z = point(state)
        return _ESCAPED - max(np.linalg.norm(parts), abs(z))

    room.terminal = True  # type: ignore[attr-defined]
    times = t * fastest
    with np.errstate(all="ignore"):  # A trial step may overshoot.
        solution = scipy.integrate.solve_ivp(
            field, (0, times[-1]), [0.0, 0.0], "DOP853", times, events=room, rtol=1e-11, atol=1e-15
        )
    states = np.full((2, len(t)), np.nan)
    states[:, : len(solution.t)] = solution.y
    states[:, 0] = 0
    parts, shares = point(states)
    return parts @ line.directions, shares
