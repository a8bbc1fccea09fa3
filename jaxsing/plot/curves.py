"""Quantities against time, for one run of `flow` or `sgd`, or for many."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.plot.canvas import axes_or_new, require, stride, styled
from jaxsing.plot.style import DATA_COLOURS, METHOD_COLOURS, RISING, next_colour
from jaxsing.singular.coordinates import coordinates

H_LABEL = r"$h = \Vert u \Vert^2 / 2$"
BAND = (10, 90)  # Percentiles.
_MOST_TIME_AXES = 32
_WIDE = 100  # The ratio of the largest value to the smallest.


def loss_curve(run: Run | Training, ax: Axes | None = None, **style: Any) -> Axes:
    """The exact loss, on logarithmic axes.

    Many runs are drawn as their median, in a band from the 10th to the 90th percentile. Runs
    whose times differ, as they do under several rates, get a median for each set of times.

    >>> import jaxsing as js
    >>> run = js.flow(js.guo.table_2_start(), js.guo.teacher(), t_end=6000)
    >>> js.plot.loss_curve(run, label="Table 2").get_ylabel()
    'loss'
    """
    require(run, Run | Training, "flow or sgd")
    if run.teacher is None:
        raise ValueError("a run with no teacher has no exact loss; use training_error_curve")
    # A loss that rounds to zero is lifted onto the axes, or the fall to it would be hidden.
    loss = np.asarray(run.loss)
    lowest = np.finfo(float).eps * np.max(loss[..., 0], initial=0, where=loss[..., 0] > 0)
    return _against_time(
        run.t, np.where(loss == 0, lowest, loss), "loss", ax, style, method_colour(run)
    )


def training_error_curve(runs: Training, ax: Axes | None = None, **style: Any) -> Axes:
    """The training error of `sgd`, drawn as in `loss_curve`."""
    require(runs, Training, "sgd")
    return _against_time(
        runs.t, runs.training_error, "training error", ax, style, DATA_COLOURS["train"]
    )


def h_curve(
    run: Run | Training,
    ax: Axes | None = None,
    *,
    pair: Any = None,
    singularity: Any = None,
    **style: Any,
) -> Axes:
    """h = ‖u‖²/2, drawn as in `loss_curve`. `pair` and `singularity` are as in `coordinates`."""
    require(run, Run | Training, "flow or sgd")
    h = coordinates(run.students, pair, singularity).h
    return _against_time(run.t, h, H_LABEL, ax, style, method_colour(run))


def distribution(values: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """The share of runs at or below each value, such as a final loss or an escape time.

    NaN and infinity count as above every value, so the curve then stops short of 100%. On a
    logarithmic axis, it begins at the share of any zeros.
    """
    values = np.ravel(values)
    finite = np.sort(values[np.isfinite(values)])
    ax = axes_or_new(ax)
    shares = 100 * np.arange(len(finite) + bool(len(finite))) / max(len(values), 1)
    style = styled(style, color=next_colour(ax), drawstyle="steps-post")
    # A logarithmic axis has no place for zeros, so there the curve begins at their share.
    zeros, above = np.sum(finite == 0), finite[finite > 0]
    is_wide = len(above) > 0 and (not zeros or above[-1] > _WIDE * above[0])
    scale = "log" if is_wide and finite[0] >= 0 else "linear"
    first = zeros if scale == "log" else 0
    ax.plot(np.concatenate([finite[first:][:1], finite[first:]]), shares[first:], **style)
    ax.set(xscale=scale, ylim=(0, 102), ylabel="runs at or below (%)")
    return ax


def learning_curve(run: Run | Training, ax: Axes) -> Axes:
    """The exact loss or, if there is no teacher to give one, the training error."""
    if isinstance(run, Training) and run.teacher is None:
        return training_error_curve(run, ax)
    return loss_curve(run, ax)


def method_colour(run: Run | Training) -> str:
    """The colour of a flow's rule, or that of `sgd`."""
    return METHOD_COLOURS[run.settings["rule"] if isinstance(run, Run) else "sgd"]


def require_one(run: Run | Training) -> None:
    """Refuse anything but a single run."""
    require(run, Run | Training, "flow or sgd")
    if run.loss.ndim != 1:
        raise ValueError(
            f"only one run can be drawn, and this is a batch of {run.loss.shape[:-1]}; "
            "index it to pick one"
        )


def _against_time(
    t: Any, values: Any, name: str, ax: Axes | None, style: dict[str, Any], colour: str
) -> Axes:
    ax = axes_or_new(ax)
    t, values = (np.reshape(array, (-1, np.shape(t)[-1])) for array in map(np.asarray, (t, values)))
    if len(t) and (t == t[:1]).all():
        _median_in_band(ax, t[0], values, styled(style, color=next_colour(ax, colour)))
    else:
        axes = np.unique(t[np.isfinite(t).all(1)], axis=0)  # A t_end of NaN gives a run no times.
        axes = axes[:: stride(len(axes), _MOST_TIME_AXES)]
        shades = colormaps[RISING](np.linspace(0, 0.85, len(axes)))
        for times, shade in zip(axes, shades, strict=True):
            own = styled(style, color=shade, label=f"t = {times[1]:.2g} to {times[-1]:.4g}")
            _median_in_band(ax, times, values[(t == times[None]).all(1)], own)
    ax.set(xlabel="$t$", ylabel=name)
    if ((t > 0) & (values > 0)).any():
        ax.set(xscale="log", yscale="log")
    return ax


def _median_in_band(ax: Axes, t: np.ndarray, values: np.ndarray, style: dict[str, Any]) -> None:
    shown = (t > 0) & (values > 0).any(0)
    t, values = t[shown], values[:, shown]
    if len(values) > 1 and len(t):
        band = np.nanpercentile(values, BAND, axis=0)
        face, edge = (to_rgba(style["color"], alpha) for alpha in (0.15, 0.6))
        ax.fill_between(t, *band, facecolor=face, edgecolor=edge, linewidth=0.4)
        values = np.nanmedian(values, axis=0)[None]
    ax.plot(t, values[0], **style)
