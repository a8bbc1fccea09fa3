"""Pictures of a sweep against the quantities that it varied."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.basins.axes import Axis
from jaxsing.basins.result import Basins
from jaxsing.plot.canvas import new_figure
from jaxsing.plot.captions import hitting_title, plain_text
from jaxsing.plot.style import BLUE, OUTCOME_COLOURS, RISING

_MOST_MARKERS = 60


def scan_figure(basins: Basins, axes: list[Axis]) -> Figure:
    """For one axis, shares beside hitting times. For two, a map of each outcome's share.

    For more, the shares along each, with the others pooled.
    """
    if len(axes) == 2:
        return _share_maps(basins, *axes)
    figure, panels = new_figure(max(2, len(axes)), 5.5)
    for axis, ax in zip(axes, panels, strict=False):
        share_curves(basins, axis, ax)
    if len(axes) == 1:
        median_curve(basins, axes[0], panels[1])
    return figure


def share_curves(basins: Basins, axis: Axis, ax: Axes) -> None:
    """The share of each outcome along an axis, in the band of its 95% interval."""
    table = basins.share_table(along=axis.name)
    for outcome in basins.counts():
        rows = table[table["outcome"] == outcome.name]
        values = 100 * rows[["share", "low", "high"]].to_numpy()
        _band(ax, axis, values, OUTCOME_COLOURS[outcome], label=outcome.name.lower())
    ax.set(ylabel="share of starts (%)", ylim=(-2, 102), title="Outcomes, with 95% intervals")
    ax.legend(frameon=False)


def median_curve(basins: Basins, axis: Axis, ax: Axes) -> None:
    """The median hitting time along an axis. It has a gap where half of the runs never arrived."""
    values = basins.hitting_quantiles(0.5, along=axis.name)[["time", "low", "high"]].to_numpy()
    shown = np.isfinite(values) & (values > 0)
    if shown[:, 0].any():
        ax.set_yscale("log")
    else:
        note = "the median is 0 or not reached"
        ax.text(0.5, 0.5, note, ha="center", transform=ax.transAxes)
    _band(ax, axis, np.where(shown & shown[:, :1], values, np.nan), BLUE)
    ax.set(ylabel="median hitting time", title=hitting_title(basins))


def _share_maps(basins: Basins, across: Axis, up: Axis) -> Figure:
    table, outcomes = basins.share_table(along=[across.name, up.name]), basins.counts()
    shares = 100 * table["share"].to_numpy().reshape(len(across.values), len(up.values), -1)
    (x, columns), (y, rows) = (np.unique(a.values, return_index=True) for a in (across, up))
    figure, panels = new_figure(len(outcomes), 4.5)
    for outcome, share, ax in zip(outcomes, shares[np.ix_(columns, rows)].T, panels, strict=True):
        mesh = ax.pcolormesh(
            _edges(x), _edges(y), share, cmap=RISING, vmin=0, vmax=100, rasterized=True
        )
        ax.set(xlabel=plain_text(across.name), ylabel=plain_text(up.name))
        ax.set(xscale=_scale(x), yscale=_scale(y), title=outcome.name.lower())
    figure.colorbar(mesh, ax=panels, label="share of starts (%)")
    return figure


def _band(ax: Axes, axis: Axis, values: np.ndarray, colour: str, **style: Any) -> None:
    x, order = np.unique(axis.values, return_index=True)
    middle, low, high = values[order].T
    ax.plot(x, middle, color=colour, marker="." if len(x) <= _MOST_MARKERS else "", **style)
    ax.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
    ax.set(xlabel=plain_text(axis.name), xscale=_scale(x))


def _scale(ascending: np.ndarray) -> str:
    """Logarithmic if the values are more evenly spread that way."""
    if len(ascending) < 3 or ascending[0] <= 0:
        return "linear"
    gaps, ratios = np.diff(ascending), np.diff(np.log(ascending))
    return "log" if ratios.std() * gaps.mean() < gaps.std() * ratios.mean() else "linear"


def _edges(ascending: np.ndarray) -> np.ndarray:
    """The edges of cells that are centred on these values, on their own scale."""
    logarithmic = _scale(ascending) == "log"
    centres = np.log(ascending) if logarithmic else ascending
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres.astype(float), 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if logarithmic else edges
