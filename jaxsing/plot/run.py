"""Pictures of one trajectory."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.network.order import flatten, weight_names

if TYPE_CHECKING:
    from jaxsing.dynamics.run import Run

_MOST_NAMED_WEIGHTS = 12


def run_figure(run: "Run") -> Figure:
    """The loss beside the weights."""
    if run.t.ndim != 1:
        raise ValueError(f"only one run can be drawn, and this is a batch of {run.t.shape[:-1]}")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    loss_curve(run, left)
    weight_curves(run, right)
    figure.suptitle(f"{run.outcome.name.capitalize()} at t = {run.t_final:.4g}")
    return figure


def loss_curve(run: "Run", ax: Axes) -> None:
    """The loss against time, on logarithmic axes. A loss that rounds to zero is left out."""
    t, loss = np.asarray(run.t), np.asarray(run.loss)
    shown = (t > 0) & (loss > 0)
    ax.plot(t[shown], loss[shown], color="#0072B2")
    ax.axhline(run.settings["target_loss"], color="grey", ls=":", label="target loss")
    scale = "log" if shown.any() else "linear"
    ax.set(xscale=scale, yscale=scale, xlabel="t", ylabel="loss")
    ax.legend(frameon=False, loc="lower left")


def weight_curves(run: "Run", ax: Axes) -> None:
    """Every weight against time: a colour for each unit, with its output weight in bold."""
    t, names = np.asarray(run.t), weight_names(run.students)
    weights, width = np.asarray(flatten(run.students))[t > 0], run.students.inputs + 1
    for index, name in enumerate(names):
        unit, column = divmod(index, width)
        is_outer = column == width - 1
        style = "-" if is_outer else ["--", ":", "-."][column % 3]
        ax.plot(t[t > 0], weights[:, index], style, c=f"C{unit}", lw=1.2 + is_outer, label=name)
    ax.set(xscale="log" if np.isfinite(weights).any() else "linear", xlabel="t", ylabel="weight")
    if len(names) <= _MOST_NAMED_WEIGHTS:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
