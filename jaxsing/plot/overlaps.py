"""Order parameters, and their equations with runs of `sgd` laid over them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from jaxsing.dynamics.overlaps.parameters import OrderParameters, order_parameters
from jaxsing.dynamics.overlaps.result import OnlineRun
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.plot.canvas import axes_or_new, new_figure, require, styled, whole_ticks
from jaxsing.plot.curves import BAND, method_colour
from jaxsing.plot.style import METHOD_COLOURS, SIGNED, next_colour, unit_colour

Entries = dict[tuple[int, ...], np.ndarray]  # The values of each entry, by its units' indices.

_QUANTITIES = ("loss", "Q", "R", "w")
_MOST_NAMED = 7  # Lines in a legend, or units in a matrix with its numbers written in.
_DASHES = ("-", "--", ":", "-.")
_DOTS = 40


def online_figure(run: OnlineRun, runs: Training | None) -> Figure:
    """The loss beside Q and R, and the output weights if they are trained."""
    shown = _QUANTITIES if run.settings["rate"][1] else _QUANTITIES[:-1]
    figure, axes = new_figure(len(shown), 3.2, 3.4)
    for ax, quantity in zip(axes, shown, strict=True):
        order_curves(run, ax, runs=runs, quantity=quantity)
    over = "" if runs is None else ". Dots and bands: sgd"
    figure.suptitle(f"Saad–Solla equations: {run.summary}{over}")
    return figure


def order_figure(order: OrderParameters) -> Figure:
    """Q, R and T on one scale of colour or, for a batch, each entry of Q, R and w along it."""
    figure, axes = new_figure(3, 3.4, 3.8)
    if order.batch_shape:
        for ax, quantity in zip(axes, "QRw", strict=True):
            for units, values in (entries := _entries(order, quantity)).items():
                ax.plot(values.ravel(), **_line_style(quantity, units))
            ax.set(xlabel="place in the batch", ylabel=f"${quantity}$")
            whole_ticks(ax.xaxis)
            _name_lines(ax, len(entries))
        return figure
    matrices = {name: np.ma.masked_invalid(getattr(order, name)) for name in "QRT"}
    reach = max(np.abs(matrix.filled(0)).max() for matrix in matrices.values()) or 1.0
    owners = [("student", "student"), ("student", "teacher"), ("teacher", "teacher")]
    for ax, (name, matrix), (down, across) in zip(axes, matrices.items(), owners, strict=True):
        extent = (0.5, matrix.shape[1] + 0.5, matrix.shape[0] + 0.5, 0.5)
        image = ax.imshow(matrix, SIGNED, CenteredNorm(0, reach), extent=extent)
        ax.set(title=f"${name}$", xlabel=f"{across}'s unit", ylabel=f"{down}'s unit")
        whole_ticks(ax.xaxis, ax.yaxis)
        for (i, j), value in np.ndenumerate(matrix) if max(matrix.shape) <= _MOST_NAMED else ():
            ink = "white" if abs(value) > 0.6 * reach else "black"
            ax.text(j + 1, i + 1, f"{value:.2g}", ha="center", va="center", c=ink, size="small")
    figure.colorbar(image, ax=axes, shrink=0.8)
    return figure


def order_curves(
    run: OnlineRun | Run,
    ax: Axes | None = None,
    *,
    runs: Training | None = None,
    quantity: str = "R",
    **style: Any,
) -> Axes:
    """A line for each entry of `"Q"`, `"R"` or `"w"`, or the `"loss"`, of `saad_solla` or `flow`.

    `runs` of `sgd` are laid over them: their median as dots, in a band from the 10th to the 90th
    percentile. Runs that diverged are left out from then on.

    >>> import jaxsing as js
    >>> start = js.OrderParameters(Q=[[0.2, 0], [0, 0.3]], R=[[0.01, 0], [0, 0]], inputs=1000)
    >>> len(js.plot.order_curves(js.saad_solla(start, rate=1e-3, t_end=10), quantity="Q").lines)
    3
    """
    require(run, OnlineRun | Run, "saad_solla or flow")
    if quantity not in _QUANTITIES:
        raise ValueError(f"quantity must be one of {list(_QUANTITIES)}, got {quantity!r}")
    if np.ndim(run.t) > 1:
        raise ValueError("this plot takes one run, got a batch")
    t, curves = np.asarray(run.t), _curves(run, quantity)
    samples = {} if runs is None else _checked_samples(runs, quantity, curves)
    ax, drawn = axes_or_new(ax), (t > 0) & _is_visible(next(iter(curves.values())), quantity)
    method = method_colour(run) if isinstance(run, Run) else METHOD_COLOURS["sgd"]
    for units, values in curves.items():
        usual = _line_style(quantity, units) if units else {"color": next_colour(ax, method)}
        own = styled(style, **usual)
        ax.plot(t[drawn], values[drawn], **own)
        if runs is not None:
            _lay_over(ax, runs.t, samples[units], own["color"], quantity)
    ax.set(xlabel="$t$", ylabel=quantity if quantity == "loss" else f"${quantity}$")
    if drawn.any():
        ax.set(xscale="log", yscale="log" if quantity == "loss" else "linear")
    _name_lines(ax, len(curves))
    return ax


def _curves(run: OnlineRun | Run | Training, quantity: str) -> Entries:
    if quantity == "loss":
        return {(): np.asarray(run.loss)}
    teacher: Any = getattr(run, "teacher", None)
    order = run.order if isinstance(run, OnlineRun) else order_parameters(run.students, teacher)
    return _entries(order, quantity)


def _entries(order: OrderParameters, quantity: str) -> Entries:
    values = getattr(order, quantity)
    return {
        units: values[..., *units]
        for units in np.ndindex(values.shape[len(order.batch_shape) :])
        if quantity != "Q" or units[0] <= units[1]
    }


def _line_style(quantity: str, units: tuple[int, ...]) -> dict[str, Any]:
    """The colour is that of the first unit, and the dashes tell the second."""
    second = units[-1] - (0 if quantity == "R" else units[0])
    name = f"${quantity}_{{{','.join(str(unit + 1) for unit in units)}}}$"
    return {"color": unit_colour(units[0] + 1), "ls": _DASHES[second % len(_DASHES)], "label": name}


def _name_lines(ax: Axes, count: int) -> None:
    if 1 < count <= _MOST_NAMED:
        ax.legend(frameon=False)


def _checked_samples(runs: Training, quantity: str, curves: Entries) -> Entries:
    require(runs, Training, "sgd as runs")
    if runs.teacher is None:
        raise ValueError("runs with no teacher have no exact loss and no order parameters")
    if runs.t.ndim > 1:
        raise ValueError("these runs have different times, so pick those of one rate")
    samples = _curves(runs, quantity)
    if samples.keys() != curves.keys():
        raise ValueError("runs must have networks of the same widths as run")
    return samples


def _lay_over(ax: Axes, t: np.ndarray, values: np.ndarray, colour: Any, quantity: str) -> None:
    values = values.reshape(-1, len(t))
    drawn = (t > 0) & _is_visible(values, quantity).any(0)
    if drawn.any():
        t, values, every = t[drawn], values[:, drawn], max(1, drawn.sum() // _DOTS)
        ax.fill_between(t, *np.nanpercentile(values, BAND, axis=0), color=colour, alpha=0.2, lw=0)
        ax.scatter(t[::-every], np.nanmedian(values, axis=0)[::-every], s=9, color=colour)


def _is_visible(values: np.ndarray, quantity: str) -> np.ndarray:
    return values > 0 if quantity == "loss" else np.isfinite(values)
