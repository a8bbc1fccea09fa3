"""Pictures of the boundaries between basins: a refined map, and one crossing."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.basins.boundaries.boundary import Boundary
from jaxsing.basins.boundaries.refined import RefinedMap
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, host_rows
from jaxsing.plot.basins import (
    MAP_INCHES,
    attractor_map,
    attractor_shares,
    draw_map,
    is_scale,
    map_stride,
    mark_students,
)
from jaxsing.plot.canvas import new_figure, whole_ticks
from jaxsing.plot.captions import sweep_title
from jaxsing.plot.style import BLACK, CHECK_COLOURS, GUIDE, OUTCOME_COLOURS
from jaxsing.plot.units import UnitView
from jaxsing.singular.labels import Outcome


def refined_figure(refined: RefinedMap, *, marks: dict[str, MLP] | None = None) -> Figure:
    """The attractors, in the colours of a sweep's map, beside the pixels that were computed."""
    basins = refined.labelled()
    title = f"{refined.trajectories:,} of {sweep_title(basins)}"
    if len(refined.shape) != 2 or not all(map(is_scale, refined.axes)):
        figure, (bars,) = new_figure(1, *MAP_INCHES)
        attractor_shares(basins, bars)
        figure.suptitle(title)
        return figure

    figure, (left, right) = new_figure(2, *MAP_INCHES)
    handles = attractor_map(basins, refined.axes, left)
    draw_map(right, refined.axes, _share_computed(refined), cmap="Greys", vmin=0, vmax=1)
    share = refined.trajectories / basins.size
    right.set_title(f"Computed (dark, {share:.1%}) and filled in (white)")
    handles += mark_students(basins, marks or {}, left, right)
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(title)
    return figure


def boundary_figure(boundary: Boundary) -> Figure:
    """The segment, the units where the boundary leads, and the spectrum of any saddle there."""
    saddle = boundary.saddle
    widths = [2.5, 3.5, 1.5, 3][: 3 + (saddle is not None)]
    figure, (segment, plane, bars, *rest) = new_figure(len(widths), 3.0, width_ratios=widths)
    _draw_segment(boundary, segment)
    end = boundary.final if saddle is None else saddle.student
    UnitView(plane, bars, from_rows(host_rows(end)[None]), None).show(0)
    plane.set_title("The last units" if saddle is None else "The saddle's units")
    title = f"A boundary at s = {boundary.position:.6g}: {boundary.status}"
    if saddle is not None:
        (ax,), sizes = rest, np.abs(saddle.spectrum)
        colours = [CHECK_COLOURS[index >= saddle.unstable] for index in range(len(sizes))]
        ax.bar(np.arange(len(sizes)) + 1, saddle.spectrum, color=colours)
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(sizes[0])))
        ax.axhline(0, color=BLACK, lw=0.6)
        ax.set(xlabel="direction", title="The Hessian's eigenvalues")
        whole_ticks(ax.xaxis)
        title += f", with loss {saddle.loss:.4g} and {saddle.unstable} unstable"
    figure.suptitle(title)
    return figure


def _draw_segment(boundary: Boundary, ax: Axes) -> None:
    """Only the ends and the two sides were run, so the lines between them are dotted."""
    s = np.array([0, boundary.position, boundary.position, 1])
    numbers = [boundary.ends[0], *boundary.sides, boundary.ends[1]]
    known = list(dict.fromkeys(numbers))
    rows = [known.index(number) for number in numbers]
    outcomes = [Outcome(boundary.attractors.outcome[n]) if n >= 0 else None for n in known]
    colours = [GUIDE if outcome is None else OUTCOME_COLOURS[outcome] for outcome in outcomes]
    ax.plot(s, rows, ":", color=GUIDE)
    ax.scatter(s, rows, c=[colours[row] for row in rows], zorder=3)
    names = [
        "none" if outcome is None else f"{number}: {outcome.name.lower()}"
        for number, outcome in zip(known, outcomes, strict=True)
    ]
    ax.set_yticks(range(len(known)), names)
    ax.set(xlabel="$s$, from first to second", ylim=(-0.5, len(known) - 0.5), title="The attractor")


def _share_computed(refined: RefinedMap) -> np.ndarray:
    """For each cell of the picture. Sampling would alias with the lattices."""
    across, up = map(map_stride, refined.shape)
    rows = [
        refined.computed[first : first + across].mean(0)
        for first in range(0, refined.shape[0], across)
    ]
    edges = np.arange(0, refined.shape[1], up)
    return np.add.reduceat(rows, edges, axis=1) / np.diff(edges, append=refined.shape[1])
