"""Order parameters against time, with runs of `sgd` laid over their equations."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.dynamics.overlaps.parameters import order_parameters
from jaxsing.dynamics.overlaps.result import OnlineRun
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.plot.curves import BAND
from jaxsing.plot.style import axes_or_new, next_colour, require, styled

_QUANTITIES = ("loss", "Q", "R", "w")
_MOST_NAMED = 7  # As many as there are colours.
_DOTS = 40


def online_figure(run: OnlineRun, runs: Training | None) -> Figure:
    """The loss beside Q and R, and the output weights if they are trained."""
    shown = _QUANTITIES if run.settings["rate"][1] else _QUANTITIES[:-1]
    figure, axes = plt.subplots(
        1, len(shown), figsize=(3.4 * len(shown), 3.4), layout="constrained"
    )
    for ax, quantity in zip(axes, shown, strict=True):
        order_curves(run, ax, runs=runs, quantity=quantity)
    over = "" if runs is None else ". Dots and bands: sgd"
    figure.suptitle(f"Saad–Solla equations: {run.summary}{over}")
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
    for name, values in curves.items():
        label = None if quantity == "loss" else name
        own = styled(style, color=next_colour(ax), label=label)
        ax.plot(t[drawn], values[drawn], **own)
        if runs is not None:
            _lay_over(ax, runs.t, samples[name], own["color"], quantity)
    ax.set(xlabel="$t$", ylabel=quantity if quantity == "loss" else f"${quantity}$")
    if drawn.any():
        ax.set(xscale="log", yscale="log" if quantity == "loss" else "linear")
    if 1 < len(curves) <= _MOST_NAMED:
        ax.legend(frameon=False)
    return ax


def _curves(run: OnlineRun | Run | Training, quantity: str) -> dict[str, np.ndarray]:
    """Each entry by its name, with time as the last axis."""
    if quantity == "loss":
        return {"loss": np.asarray(run.loss)}
    teacher: Any = getattr(run, "teacher", None)
    order = run.order if isinstance(run, OnlineRun) else order_parameters(run.students, teacher)
    values = getattr(order, quantity)
    return {
        f"${quantity}_{{{','.join(str(unit + 1) for unit in units)}}}$": values[..., *units]
        for units in np.ndindex(values.shape[len(order.batch_shape) :])
        if quantity != "Q" or units[0] <= units[1]
    }


def _checked_samples(runs: Training, quantity: str, curves: dict) -> dict[str, np.ndarray]:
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
