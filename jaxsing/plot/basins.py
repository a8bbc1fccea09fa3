"""Pictures of a sweep: a map for a plane of starts, and a summary for any other batch."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxsing.basins.axes import Axis, batch_axes, locate
from jaxsing.basins.result import Basins
from jaxsing.basins.statistics.design import repeating_axes, scattered_axes
from jaxsing.basins.statistics.groups import Along, axis_numbers
from jaxsing.basins.statistics.hitting import usual_times
from jaxsing.network.mlp import MLP
from jaxsing.plot.canvas import new_figure, stride
from jaxsing.plot.captions import hitting_title, plain_text, sweep_title
from jaxsing.plot.classes import Classes, colour_classes
from jaxsing.plot.scan import scan_figure
from jaxsing.plot.style import BLUE, NEVER, RISING

MAP_INCHES = (5.75, 6.6)
_MARKERS = "os^vD"
_MARK = {"color": "white", "mec": "black", "ms": 6, "ls": ""}
_MOST_PIXELS = 1024  # Along each axis of a map.


def basins_figure(
    basins: Basins,
    *,
    axes: dict[str, Any] | None = None,
    marks: dict[str, MLP] | None = None,
    along: Along = None,
) -> Figure:
    """The attractors beside the hitting times or, for a scan, the shares of the outcomes."""
    if axes is not None:
        basins = dataclasses.replace(basins, named_axes=dict(batch_axes(basins.starts, axes)))
    found = basins.axes
    is_map = len(found) == 2 and all(is_scale(axis) for axis in found)
    usual = [] if is_map and not scattered_axes(basins.starts) else repeating_axes(basins.starts)
    if scanned := dict.fromkeys(axis_numbers(basins, along) or usual):
        figure = scan_figure(basins, [found[axis] for axis in scanned])
    else:
        figure, (left, right) = new_figure(2, *MAP_INCHES)
        if is_map:
            handles = attractor_map(basins, found, left) + hitting_time_map(basins, found, right)
            handles += mark_students(basins, marks or {}, left, right)
            figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
        else:
            attractor_shares(basins, left)
            hitting_time_histogram(basins, right)
    figure.suptitle(sweep_title(basins))
    return figure


def attractor_map(
    basins: Basins,
    axes: list[Axis],
    ax: Axes,
    recolour: Callable[[Classes], Classes] = lambda same: same,
) -> list[Any]:
    """Colour each start by its attractor or, with none, by its outcome. Returns legend entries."""
    classes = recolour(colour_classes(basins))
    labels = _sample(basins, classes.source.__getitem__)
    draw_map(ax, axes, classes.colours[classes.of_label[labels]])
    ax.set_title("Where each start ends")
    return [
        Patch(color=colour, label=f"{label} ({share:.1%})")
        for label, colour, share in zip(
            classes.labels, classes.colours, classes.shares, strict=True
        )
    ]


def hitting_time_map(basins: Basins, axes: list[Axis], ax: Axes) -> list[Any]:
    """Colour each start by its hitting time, on a logarithmic scale. Returns legend entries."""
    low, high = usual_times(basins)[[0, -1]]
    times = _sample(basins, basins.arrays["hitting_time"].__getitem__)
    never = ~np.isfinite(times)
    times = np.ma.masked_array(times.clip(low, high), never)
    colours = plt.get_cmap(RISING).with_extremes(bad=NEVER)
    mesh = draw_map(ax, axes, times, cmap=colours, norm=LogNorm(low, high))
    ax.set_title(hitting_title(basins))
    if not never.all():
        ax.figure.colorbar(mesh, ax=ax, label="hitting time")
    label = "loss not reached" if basins.finished else "loss not reached, or pending"
    return [Patch(color=NEVER, label=label)] if never.any() else []


def attractor_shares(basins: Basins, ax: Axes) -> None:
    """A bar for the share of each attractor or, where there is none, of each outcome."""
    classes = colour_classes(basins)
    bars = ax.barh(classes.labels, 100 * classes.shares, color=classes.colours)
    ax.bar_label(bars, fmt="%.1f", padding=2)
    ax.invert_yaxis()
    ax.margins(x=0.12)
    ax.set(xlabel="share of starts (%)", title="Where the starts end")


def hitting_time_histogram(basins: Basins, ax: Axes) -> None:
    """The distribution of the hitting times, on logarithmic axes."""
    edges = usual_times(basins)
    counts = np.zeros(len(edges) - 1, int)
    for _, (times,) in basins.blocks("hitting_time"):
        counts += np.histogram(times[np.isfinite(times)].clip(edges[0], edges[-1]), edges)[0]
    ax.hist(edges[:-1], edges.tolist(), weights=counts, color=BLUE, log=bool(counts.any()))
    missed = 1 - counts.sum() / basins.size
    ax.set(xscale="log", xlabel=f"hitting time (not reached by {missed:.1%})", ylabel="starts")
    ax.set_title(hitting_title(basins))


def mark_students(basins: Basins, marks: dict[str, MLP], left: Axes, right: Axes) -> list[Any]:
    """Mark those that lie on the map. Returns legend entries."""
    # The corners fix the map, and the whole of its starts might not fit in memory.
    handles, corners = [], basins.starts[np.ix_([0, -1], [0, -1])]
    for (name, student), marker in zip(marks.items(), _MARKERS * 20, strict=False):
        if (place := locate(corners, basins.axes, student)) is not None:
            style: dict[str, Any] = _MARK | {"marker": marker, "label": plain_text(name)}
            left.plot(*place, **style)
            handles += right.plot(*place, **style)
    return handles


def map_stride(length: int) -> int:
    """The step between the pixels that are drawn."""
    return stride(length, _MOST_PIXELS)


def _sample(basins: Basins, read: Callable[[tuple[slice, ...]], np.ndarray]) -> np.ndarray:
    """Every few starts of a map, so that there are no more than a picture can show."""
    strides = [map_stride(length) for length in basins.shape]
    pixels = [math.ceil(n / step) for n, step in zip(basins.shape, strides, strict=True)]
    parts = []
    for block, _ in basins.blocks():
        picks = [slice(-p.start % s, None, s) for p, s in zip(block.region, strides, strict=True)]
        if picks[0].start < block.shape[0]:
            parts.append(read(block.region)[tuple(picks)].flatten())
    return np.concatenate(parts).reshape(pixels)


def draw_map(ax: Axes, axes: list[Axis], sample: np.ndarray, **style: Any) -> Any:
    """Draw values on two axes."""
    across, up = (axis.values[:: map_stride(len(axis.values))] for axis in axes)
    ax.set(xlabel=plain_text(axes[0].name), ylabel=plain_text(axes[1].name), box_aspect=1)
    return ax.pcolormesh(
        across, up, sample.swapaxes(0, 1), shading="nearest", rasterized=True, **style
    )


def is_scale(axis: Axis) -> bool:
    """Whether an axis rises or falls all the way."""
    steps = np.diff(axis.values[:2] if isinstance(axis.values, range) else axis.values)
    return bool(len(steps) and ((steps > 0).all() or (steps < 0).all()))
