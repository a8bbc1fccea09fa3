"""The layout that the papers' figures share."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MARGIN = 0.02  # Keeps a curve that runs along t = 0 or y = 0 off the frame.


def panels(*titles: str) -> tuple[Figure, list[Axes]]:
    """A figure with a lettered panel for each title. Four make a square, and fewer a row."""
    rows, columns = (2, 2) if len(titles) == 4 else (1, len(titles))
    figure = Figure(figsize=(1.2 + 3.2 * columns, 0.6 + 2.8 * rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns)))
    for ax, letter, title in zip(axes, "abcd", titles, strict=False):
        ax.set_title(f"({letter}) {title}", loc="left", fontsize="medium")
    return figure, axes


def legend_below(figure: Figure, ax: Axes, title: str | None = None) -> Figure:
    """Put the legend of `ax` under all the panels, where it hides nothing."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, title=title, frameon=False)
    return figure


def linear_time(ax: Axes) -> Axes:
    """Put time on a linear axis, as the papers do."""
    ax.set(xscale="linear", xlim=(-_MARGIN * ax.dataLim.x1, ax.dataLim.x1))
    return ax


def from_zero(ax: Axes) -> Axes:
    """Put the values on a linear axis from 0."""
    ax.set(yscale="linear", ylim=(-_MARGIN * ax.dataLim.y1, 1.05 * ax.dataLim.y1))
    return ax
