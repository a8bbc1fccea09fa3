"""Pictures of a singular line, and of the paths beside it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.checks import check_range, scalar
from jaxsing.plot.curves import H_LABEL
from jaxsing.plot.style import axes_or_new, next_colour, require, styled
from jaxsing.singular.coordinates import coordinates
from jaxsing.singular.line import SingularLine

_POINTS = 601
_PATHS = 7
_ROUNDING = 1e-13  # Of the largest eigenvalue.


def h_z_path(
    run: Run | Training,
    ax: Axes | None = None,
    *,
    pair: Any = None,
    singularity: Any = None,
    **style: Any,
) -> Axes:
    """Each run's path in the plane of z and h, from a circle to a cross.

    `pair` and `singularity` are as in `coordinates`.
    """
    require(run, Run | Training, "flow or sgd")
    ax, xi = axes_or_new(ax), coordinates(run.students, pair, singularity)
    style = styled(style, color=next_colour(ax))
    paths = (
        np.reshape(part, (-1, run.t.shape[-1])) for part in (np.asarray(xi.z), np.asarray(xi.h))
    )
    for z, h, w in zip(*paths, np.reshape(xi.w, (-1, run.t.shape[-1])), strict=True):
        # Where w changes sign z passes through infinity, and the path must not be joined up.
        poles = np.flatnonzero(w[:-1] * w[1:] < 0) + 1
        ax.plot(np.insert(z, poles, np.nan), np.insert(h, poles, np.nan), **style)
        style.pop("label", None)
        reached = np.flatnonzero(np.isfinite(z))
        for ends, marker in [(reached[:1], "o"), (reached[-1:], "x")]:
            ax.plot(z[ends], h[ends], marker, color=style["color"], ms=5, fillstyle="none")
    ax.set(xlabel="$z$", ylabel=H_LABEL)
    return ax


def reduced_paths(
    line: SingularLine,
    ax: Axes | None = None,
    *,
    law: str = "corrected",
    through: Any = None,
    z_limits: Any = (-3.0, 3.0),
    h_limit: float | None = None,
    **style: Any,
) -> Axes:
    """The curves h(z) of a reduced law. Arrows show the motion along `line.directions[0]`.

    Args:
        line: The result of `singular_line`.
        ax: Where to draw.
        law: `"corrected"` or `"paper"`.
        through: The points (z, h) that the curves pass. The default is an even spread.
        z_limits: The range of z.
        h_limit: The top of the axes. The default is w*².
        style: Of the lines.
    """
    require(line, SingularLine, "singular_line")
    ax, z = axes_or_new(ax), _across(z_limits)
    top = line.w**2 if h_limit is None else float(scalar("h_limit", h_limit, at_least=1e-300))
    if through is None:
        through = [(1.0, h) for h in top * np.linspace(-0.45, 0.75, _PATHS)]
    style = styled(style, color="black", lw=1)
    for point in through:
        h = line.curve(z, law, through=point)
        (drawn,) = ax.plot(z, np.where(np.isfinite(h), h, np.nan), **style)
        style.pop("label", None)
        for part in (z < -1, (z > -1) & (z < 0), (z > 0) & (z < 1), z > 1):
            seen = np.flatnonzero((part & (h > 0) & (h < top))[:-1])
            if len(seen) > 3 and line.eigenvalues[0]:
                # By either law, z moves toward 0 if uᵀHu is positive.
                tail = seen[len(seen) // 2]
                head = tail - int(np.sign(z[tail] * line.eigenvalues[0]))
                arrow = {"arrowstyle": "-|>", "color": drawn.get_color(), "lw": 0}
                ax.annotate("", (z[head], h[head]), (z[tail], h[tail]), arrowprops=arrow)
    ax.set(xlim=z[[0, -1]], ylim=(0, top), xlabel="$z$", ylabel=H_LABEL)
    return ax


def line_spectrum(
    line: SingularLine, ax: Axes | None = None, *, z_limits: Any = (-3.0, 3.0), **style: Any
) -> Axes:
    """The Hessian's eigenvalues along a singular line, under the stability of each part of it.

    The scale is logarithmic on each side of 0, and a negative eigenvalue is a way out.
    """
    require(line, SingularLine, "singular_line")
    ax, z = axes_or_new(ax), _across(z_limits)
    spectrum = line.spectrum(z)
    sizes = np.median(np.abs(spectrum), axis=0)
    smallest = sizes[sizes > _ROUNDING * sizes.max()].min()
    lines = ax.plot(z, spectrum, **styled(style, color="black", lw=1.2))
    for drawn in lines[1:]:
        drawn.set_label(None)
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(smallest) - 1), linscale=2)
    ax.yaxis.get_major_locator().set_params(numticks=9)  # type: ignore[call-arg]
    ax.set(xlim=z[[0, -1]], xlabel="$z$", ylabel="eigenvalues of the Hessian")
    ax.margins(y=0.12)
    edges = np.clip([-np.inf, -1, 1, np.inf], z[0], z[-1])
    verdicts = (line.stability.outside, line.stability.inside, line.stability.outside)
    for low, high, verdict in zip(edges[:-1], edges[1:], verdicts, strict=True):
        if low < high:
            place = ax.get_xaxis_transform()
            ax.text((low + high) / 2, 0.98, verdict, ha="center", va="top", transform=place)
            if high < z[-1]:
                ax.axvline(high, color="black", ls=":", lw=1)
    return ax


def _across(limits: Any) -> np.ndarray:
    check_range("z_limits", limits)
    if np.shape(limits) != (2,) or limits[0] >= limits[1]:
        raise ValueError(f"z_limits must be (lowest, highest), got {limits!r:.80}")
    return np.linspace(limits[0], limits[1], _POINTS)
