"""Pictures of one trajectory."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.dynamics.plateau.report import PlateauReport
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.form import Form
from jaxsing.network.order import flatten, weight_names
from jaxsing.plot.curves import loss_curve
from jaxsing.plot.style import PALETTE, SHADE, axes_or_new, next_colour, require, styled

_MOST_NAMED_WEIGHTS = 12
_MOST_INPUTS = 100
_ROUNDING = 1e-15  # Of the largest eigenvalue. A smaller one has no digit left.


def run_figure(run: Run) -> Figure:
    """The loss beside the weights."""
    _require_one(run)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    loss_curve(run, left)
    left.axhline(run.settings["target_loss"], color="grey", ls=":", label="target loss")
    left.legend(frameon=False, loc="lower left")
    weight_curves(run, right)
    figure.suptitle(f"{run.outcome.name.capitalize()} at t = {run.t_final:.4g}")
    return figure


def weight_curves(run: Run | Training, ax: Axes | None = None, **style: Any) -> Axes:
    """Every weight against time: a colour for each unit, with its output weight in bold.

    A flow on very many inputs is drawn in the span that it runs in.
    """
    _require_one(run)
    if isinstance(run, Run) and run.final.inputs > _MOST_INPUTS:
        run = run.in_span
    ax, t, names = axes_or_new(ax), np.asarray(run.t), weight_names(run.students)
    weights = np.asarray(flatten(run.students))[t > 0]
    form = Form.of(run.students)
    width = form.shape(run.students.units, run.students.inputs)[1]
    for index, name in enumerate(names):
        unit, column = divmod(index, width)
        is_outer = name[0] in "wc"
        dashes = "-" if is_outer else ["--", ":", "-."][column % 3]
        own = {"ls": dashes, "c": PALETTE[unit % len(PALETTE)], "lw": 1.2 + is_outer, "label": name}
        ax.plot(t[t > 0], weights[:, index], **styled(style, **own))
    ax.set(xscale="log" if np.isfinite(weights).any() else "linear", xlabel="$t$", ylabel="weight")
    if len(names) <= _MOST_NAMED_WEIGHTS:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plateau_marks(report: PlateauReport, ax: Axes | None = None, **style: Any) -> Axes:
    """Shade the plateaus and rule the crossings, on any axes that have time across them."""
    require(report, PlateauReport, "plateaus")
    ax = axes_or_new(ax)
    for index, plateau in enumerate(report.plateaus):
        label = None if index else "plateau"
        ax.axvspan(plateau.start, plateau.end, color=SHADE, linewidth=0, zorder=0, label=label)
    for index, crossing in enumerate(report.crossings):
        label = None if index else "$|z| = 1$"
        ax.axvline(crossing.t, **styled(style, color="black", ls=":", lw=1, label=label))
    ax.set_xlabel("$t$")
    return ax


def fisher_spectrum(run: Run, ax: Axes | None = None, **style: Any) -> Axes:
    """Each eigenvalue of the Fisher matrix against time. Those lost in rounding are left out."""
    require(run, Run, "flow")
    _require_one(run)
    ax, t, spectrum = axes_or_new(ax), np.asarray(run.t), np.asarray(run.fisher_spectrum)
    shown = np.where(spectrum > _ROUNDING * spectrum[:, -1:], spectrum, np.nan)[t > 0]
    lines = ax.plot(t[t > 0], shown, **styled(style, color=next_colour(ax), lw=1.2))
    for line in lines[1:]:
        line.set_label(None)
    ax.set(xlabel="$t$", ylabel="eigenvalues of the Fisher matrix")
    if np.isfinite(shown).any():
        ax.set(xscale="log", yscale="log")
    return ax


def _require_one(run: Run | Training) -> None:
    require(run, Run | Training, "flow or sgd")
    if run.loss.ndim != 1:
        raise ValueError(f"only one run can be drawn, and this is a batch of {run.loss.shape[:-1]}")
