"""Pictures of a singular line, and of the paths beside it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.dynamics.plateau.trace import followed, in_batches
from jaxsing.dynamics.reduction import ReducedRun
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.checks import check_range, scalar
from jaxsing.network.order import from_rows
from jaxsing.plot.canvas import axes_or_new, new_figure, require, stride, styled
from jaxsing.plot.curves import H_LABEL, method_colour
from jaxsing.plot.style import BLACK, LAW_COLOURS, RISING, SINGULARITY_COLOURS, next_colour
from jaxsing.singular.coordinates import Coordinates, coordinates
from jaxsing.singular.labels import Singularity
from jaxsing.singular.laws import checked_law
from jaxsing.singular.line import SingularLine

_POINTS = 601
_PATHS = 7
_MOST_DOTS = 20_000
_ROUNDING = 1e-13  # Of the largest eigenvalue.


def line_figure(line: SingularLine) -> Figure:
    """The paths beside a line, and the Hessian's eigenvalues along it."""
    figure, (paths, spectrum) = new_figure(2)
    reduced_paths(line, paths).set_title("Paths beside the line")
    line_spectrum(line, spectrum).set_title("Stability along it")
    place = f"Units {line.pair} at the {line.singularity.name.lower()} singularity"
    figure.suptitle(f"{place}, with loss {line.loss:.4g}")
    return figure


def reduced_figure(reduced: ReducedRun) -> Figure:
    """h and z against time, and the path, under a law and in the full flow."""
    figure, (size, share, path) = new_figure(3, 3.8)
    flow = {"color": method_colour(reduced.run), "label": "full flow", "lw": 3}
    law = {"color": LAW_COLOURS[reduced.law], "label": f"{reduced.law} law", "ls": "--", "lw": 2}
    styles: list[dict[str, Any]] = [flow, law]
    for xi, style in zip([reduced.full, reduced], styles, strict=True):
        z, h = np.asarray(xi.z), np.asarray(xi.h)  # type: ignore[attr-defined]
        # z moves by only u², so its own value would hide the motion.
        size.semilogy(reduced.t, h, **style)
        share.plot(reduced.t, z - reduced.z[0], **style)
        path.plot(z - reduced.z[0], h, **style)
    moved = f"$z$, less its start of {reduced.z[0]:.4g}"
    size.set(xlabel="$t$", ylabel=H_LABEL)
    share.set(xlabel="$t$", ylabel=moved)
    path.set(xlabel=moved, ylabel=H_LABEL)
    size.legend(frameon=False)
    figure.suptitle(f"Growth rate {reduced.growth_rate}\ndh/dz {reduced.dh_dz}")
    return figure


def coordinates_figure(xi: Coordinates) -> Figure:
    """Each network's place in the plane of z and h, with the singularities that lie there."""
    require(xi, Coordinates, "coordinates")
    figure, (ax,) = new_figure(1, 6.0)
    z, h = np.ravel(xi.z), np.ravel(xi.h)
    index = np.arange(len(z))[:: stride(len(z), _MOST_DOTS)]
    if xi.batch_shape:
        dots = ax.scatter(z[index], h[index], 14, index, cmap=RISING, zorder=3, rasterized=True)
        figure.colorbar(dots, ax=ax, label="place in the batch")
    else:
        ax.scatter(z, h, color=BLACK, zorder=3)
    name = xi.singularity.name.lower()
    ax.axhline(0, color=SINGULARITY_COLOURS[xi.singularity], lw=2, label=name)
    for side, label in [(-1, None), (1, "elimination")]:
        ax.axvline(side, color=SINGULARITY_COLOURS[Singularity.ELIMINATION], ls="--", label=label)
    ax.set(xlabel="$z$", ylabel=H_LABEL)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    figure.suptitle(f"Units {xi.pair}")
    return figure


def h_z_path(
    run: Run | Training,
    ax: Axes | None = None,
    *,
    pair: Any = None,
    singularity: Any = None,
    **style: Any,
) -> Axes:
    """Each run's path in the plane of z and h, from a circle to a cross.

    `pair` and `singularity` are as in `coordinates`. A single flow is also followed between its
    saved times, because a late escape from a plateau can fall between two of them.
    """
    require(run, Run | Training, "flow or sgd")
    ax, paths = axes_or_new(ax), _paths(run, pair, singularity)
    style = styled(style, color=next_colour(ax, method_colour(run)))
    for z, h, w in zip(*map(np.atleast_2d, paths), strict=True):
        # Where w changes sign z passes through infinity, and the path must not be joined up.
        poles = np.flatnonzero(w[:-1] * w[1:] < 0) + 1
        ax.plot(np.insert(z, poles, np.nan), np.insert(h, poles, np.nan), **style)
        style.pop("label", None)
        reached = np.flatnonzero(np.isfinite(z))
        for ends, marker in [(reached[:1], "o"), (reached[-1:], "x")]:
            ax.plot(z[ends], h[ends], marker, color=style["color"], ms=5, fillstyle="none")
    ax.set(xlabel="$z$", ylabel=H_LABEL)
    return ax


def _paths(run: Run | Training, pair: Any, singularity: Any) -> list[np.ndarray]:
    """z, h and w, with a row for each run if there are several."""
    run = run.in_span if isinstance(run, Run) else run
    xi = coordinates(run.students, pair, singularity)
    if isinstance(run, Run) and run.t.ndim == 1 and run.t_final > 0:

        def place(rows: np.ndarray) -> tuple:
            here = coordinates(from_rows(rows), xi.pair, xi.singularity)
            return here.z, here.h, here.w

        return in_batches(place, followed(run).weights)
    return [np.reshape(np.asarray(part), (-1, run.t.shape[-1])) for part in (xi.z, xi.h, xi.w)]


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
    checked_law(law)
    ax, z = axes_or_new(ax), _across(z_limits)
    top = line.w**2 if h_limit is None else float(scalar("h_limit", h_limit, at_least=1e-300))
    if through is None:
        through = [(1.0, h) for h in top * np.linspace(-0.45, 0.75, _PATHS)]
    style = styled(style, color=LAW_COLOURS[law], lw=1)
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
