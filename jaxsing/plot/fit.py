"""Pictures of a fit to data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.fitting.history import History
from jaxsing.fitting.result import Fit
from jaxsing.network.checks import real_numbers
from jaxsing.plot.canvas import axes_or_new, new_figure, require, styled, whole_ticks
from jaxsing.plot.style import DATA_COLOURS, GUIDE, next_colour

_QUANTITIES = {
    "error": "training error (sum of squares)",
    "weight_norm": "norm of the weights",
    "rank": "rank of the hidden outputs",
    "condition": "condition number of the hidden outputs",
}
_MOST_MARKED = 30  # Iterations. A lone one would not show as a line.
_MANY_POINTS = 2000


def fit_figure(fit: Fit | History, test_error: np.ndarray | None = None) -> Figure:
    """Each quantity of the history, in a panel of its own."""
    figure, axes = new_figure(2, 4.5, 3.5, rows=2, sharex=True)
    for quantity, ax in zip(_QUANTITIES, axes, strict=True):
        fit_history(fit, ax, quantity=quantity)
    if test_error is not None:
        (train,) = axes[0].lines
        (test,) = axes[0].plot(train.get_xdata(), test_error, "--", color=DATA_COLOURS["test"])
        axes[0].legend([train, test], ["train", "test"], frameon=False)
        axes[0].set_ylabel("error (sum of squares)")
        _log_if_wide(axes[0], np.append(train.get_ydata(), test_error))
    for ax in axes[:2]:
        ax.set_xlabel("")
    if isinstance(fit, Fit):
        status = fit.status.name.replace("_", " ").capitalize()
        figure.suptitle(f"{status}, with error {fit.error:.4g} and decay {fit.decay:.3g}")
    return figure


def fit_history(
    fit: Fit | History, ax: Axes | None = None, *, quantity: str = "error", **style: Any
) -> Axes:
    """`quantity` against the iteration: "error", "weight_norm", "rank" or "condition"."""
    require(fit, Fit | History, "fit")
    history = fit.history if isinstance(fit, Fit) else fit
    if quantity not in list(_QUANTITIES):
        raise ValueError(f"quantity must be one of {list(_QUANTITIES)}, got {quantity!r}")
    ax, values = axes_or_new(ax), np.asarray(getattr(history, quantity), float)
    marker = "." if len(values) <= _MOST_MARKED else ""
    colour = next_colour(ax, DATA_COLOURS["train"])
    ax.plot(history.iteration, values, **styled(style, color=colour, marker=marker))
    ax.set(xlabel="iteration", ylabel=_QUANTITIES[quantity])
    whole_ticks(ax.xaxis, *[ax.yaxis] * (quantity == "rank"))
    if quantity != "rank":
        _log_if_wide(ax, values)
    return ax


def predicted_against_true(true: Any, predicted: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """A point for each value, and the diagonal on which they would lie if all were right.

    >>> import jaxsing as js
    >>> js.plot.predicted_against_true([1, 2, 3], [1.1, 1.9, 3.2]).get_ylabel()
    'predicted'
    """
    true, predicted = real_numbers("true", true), real_numbers("predicted", predicted)
    if true.squeeze().shape != predicted.squeeze().shape or not true.size:
        raise ValueError(
            "true and predicted must have the same shape, with at least one value, "
            f"got {true.shape} and {predicted.shape}"
        )
    ax, is_crowded = axes_or_new(ax), true.size > _MANY_POINTS
    own = {"ls": "", "marker": "o", "ms": 2 if is_crowded else 4.5, "mew": 0, "alpha": 0.7}
    style = styled(style, color=next_colour(ax), rasterized=is_crowded, **own)
    ax.plot(true.ravel(), predicted.ravel(), **style)
    centre = np.ma.masked_invalid(true).mean()
    ax.axline((centre, centre), slope=1, color=GUIDE, lw=1, zorder=1)
    ax.set(xlabel="true", ylabel="predicted")
    return ax


def _log_if_wide(ax: Axes, values: np.ndarray) -> None:
    positive = values[np.isfinite(values) & (values > 0)]
    if positive.size and positive.max() > 10 * positive.min():
        ax.set_yscale("log")
