"""Pictures of a fit to data."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxsing.fitting.result import Fit
from jaxsing.network.checks import real_numbers
from jaxsing.plot.style import axes_or_new, next_colour, require, styled

_QUANTITIES = {
    "error": "training error (sum of squares)",
    "weight_norm": "norm of the weights",
    "rank": "rank of the hidden outputs",
    "condition": "condition number of the hidden outputs",
}
_MOST_MARKED = 30  # Iterations. A lone one would not show as a line.
_MANY_POINTS = 2000


def fit_figure(fit: Fit) -> Figure:
    """Each quantity of the history, in a panel of its own."""
    require(fit, Fit, "fit")
    figure, axes = plt.subplots(2, 2, figsize=(10, 7), sharex=True, layout="constrained")
    for quantity, ax in zip(_QUANTITIES, axes.flat, strict=True):
        fit_history(fit, ax, quantity=quantity)
    for ax in axes[0]:
        ax.set_xlabel("")
    status = fit.status.name.replace("_", " ").capitalize()
    figure.suptitle(f"{status}, with error {fit.error:.4g} and decay {fit.decay:.3g}")
    return figure


def fit_history(fit: Fit, ax: Axes | None = None, *, quantity: str = "error", **style: Any) -> Axes:
    """`quantity` against the iteration: "error", "weight_norm", "rank" or "condition"."""
    require(fit, Fit, "fit")
    if quantity not in list(_QUANTITIES):
        raise ValueError(f"quantity must be one of {list(_QUANTITIES)}, got {quantity!r}")
    ax, values = axes_or_new(ax), np.asarray(getattr(fit.history, quantity), float)
    marker = "." if len(values) <= _MOST_MARKED else ""
    ax.plot(fit.history.iteration, values, **styled(style, color=next_colour(ax), marker=marker))
    ax.set(xlabel="iteration", ylabel=_QUANTITIES[quantity])
    for axis in (ax.xaxis, ax.yaxis) if quantity == "rank" else (ax.xaxis,):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    positive = values[np.isfinite(values) & (values > 0)]
    if quantity != "rank" and positive.size and positive.max() > 10 * positive.min():
        ax.set_yscale("log")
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
    ax.axline((centre, centre), slope=1, color="grey", lw=1, zorder=1)
    ax.set(xlabel="true", ylabel="predicted")
    return ax
