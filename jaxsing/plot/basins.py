"""Pictures of a sweep: a map for a plane of starts, and a summary for any other batch."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxsing.basins.axes import Axis, batch_axes, locate
from jaxsing.basins.result import Basins
from jaxsing.network.mlp import MLP
from jaxsing.plot.classes import colour_classes

_NEVER = "#d0d0d0"
_MARKERS = "os^vD"


def basins_figure(
    basins: Basins, *, axes: dict[str, Any] | None = None, marks: dict[str, MLP] | None = None
) -> Figure:
    """The attractors beside the hitting times.

    Args:
        basins: The result of `sweep`.
        axes: The names and values of the batch axes. Those of a `grid` are found without it.
        marks: Students to mark and name, if they lie on the map.
    """
    figure, (left, right) = plt.subplots(1, 2, figsize=(12.5, 6.6), layout="constrained")
    found = basins.axes if axes is None else batch_axes(basins.starts, axes)
    if len(found) == 2 and all(_is_scale(axis) for axis in found):
        handles = attractor_map(basins, found, left)
        handles += hitting_time_map(basins, found, right)
        for (name, student), marker in zip((marks or {}).items(), _MARKERS * 20, strict=False):
            if (place := locate(basins.starts, found, student)) is not None:
                style = {"color": "white", "mec": "black", "ms": 6, "ls": "", "label": _text(name)}
                left.plot(*place, marker=marker, **style)
                handles += right.plot(*place, marker=marker, **style)
        figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    else:
        attractor_shares(basins, left)
        hitting_time_histogram(basins, right)
    t_end = basins.settings["t_end"]
    until = "each run to its fate" if t_end is None else f"run to t = {t_end:g}"
    figure.suptitle(f"{basins.outcome.size:,} starts, {until}")
    return figure


def attractor_map(basins: Basins, axes: list[Axis], ax: Axes) -> list[Any]:
    """Colour each start by its attractor or, with none, by its outcome. Returns legend entries."""
    classes = colour_classes(basins)
    _draw_map(ax, axes, classes.colours[classes.of_start])
    ax.set_title("Where each start ends")
    return [
        Patch(color=colour, label=f"{label} ({share:.1%})")
        for label, colour, share in zip(
            classes.labels, classes.colours, classes.shares, strict=True
        )
    ]


def hitting_time_map(basins: Basins, axes: list[Axis], ax: Axes) -> list[Any]:
    """Colour each start by its hitting time, on a logarithmic scale. Returns legend entries."""
    low, high = _time_range(basins)
    never = np.isinf(basins.hitting_time)
    times = np.ma.masked_array(basins.hitting_time.clip(low, high), never)
    colours = plt.get_cmap("viridis").with_extremes(bad=_NEVER)
    mesh = _draw_map(ax, axes, times, cmap=colours, norm=LogNorm(low, high))
    ax.set_title(_hitting_title(basins))
    if not never.all():
        ax.figure.colorbar(mesh, ax=ax, label="hitting time")
    return [Patch(color=_NEVER, label="loss not reached")] if never.any() else []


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
    low, high = _time_range(basins)
    times = basins.hitting_time[np.isfinite(basins.hitting_time)].clip(low, high)
    ax.hist(times, np.geomspace(low, high, 61).tolist(), color="#0072B2", log=len(times) > 0)
    missed = 1 - len(times) / basins.outcome.size
    ax.set(xscale="log", xlabel=f"hitting time (not reached by {missed:.1%})", ylabel="starts")
    ax.set_title(_hitting_title(basins))


def _draw_map(ax: Axes, axes: list[Axis], values: np.ndarray, **style: Any) -> Any:
    across, up = axes
    ax.set(xlabel=_text(across.name), ylabel=_text(up.name), box_aspect=1)
    return ax.pcolormesh(
        across.values, up.values, values.swapaxes(0, 1), shading="nearest", rasterized=True, **style
    )


def _is_scale(axis: Axis) -> bool:
    steps = np.diff(axis.values)
    return bool(len(steps) and ((steps > 0).all() or (steps < 0).all()))


def _time_range(basins: Basins) -> tuple[float, float]:
    times = basins.hitting_time[np.isfinite(basins.hitting_time) & (basins.hitting_time > 0)]
    return (0.99 * times.min(), 1.01 * times.max()) if len(times) else (1.0, 10.0)


def _hitting_title(basins: Basins) -> str:
    return f"Time until the loss falls below {basins.settings['target_loss']:.2g}"


def _text(label: str) -> str:
    """Keep matplotlib from reading a user's label as a formula."""
    return label.replace("$", r"\$")
