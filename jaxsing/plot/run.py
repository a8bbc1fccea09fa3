"""Pictures of runs of `flow` and `sgd`, and of their plateaus."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.dynamics.plateau.report import PlateauReport
from jaxsing.dynamics.run import Run
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.form import Form
from jaxsing.network.order import flatten, weight_names
from jaxsing.plot.canvas import axes_or_new, new_figure, require, styled
from jaxsing.plot.curves import (
    BAND,
    distribution,
    learning_curve,
    loss_curve,
    method_colour,
    require_one,
    training_error_curve,
)
from jaxsing.plot.style import GUIDE, SINGULARITY_COLOURS, next_colour, unit_colour

_MOST_NAMED = 12  # Lines in a legend.
_MOST_INPUTS = 100
_ROUNDING = 1e-15  # Of the largest eigenvalue. A smaller one has no digit left.


def run_figure(run: Run) -> Figure:
    """The loss beside the weights or, for a batch, beside the final losses."""
    require(run, Run, "flow")
    figure, (left, right) = new_figure(2)
    loss_curve(run, left)
    if len(targets := np.unique(run.settings["target_loss"])) == 1:
        left.axhline(targets[0], color=GUIDE, ls=":", label="target loss")
    _name_lines(left)
    if run.t.ndim > 1:
        _final_values(run, run.loss, "final loss", right)
        figure.suptitle(_batch_title(run))
    else:
        weight_curves(run, right)
        figure.suptitle(f"{run.outcome.name.capitalize()} at t = {run.t_final:.4g}")
    return figure


def training_figure(runs: Training) -> Figure:
    """The exact loss and the training error, beside the weights or, for a batch, how they end."""
    exact = runs.teacher is not None
    figure, (*curves, last) = new_figure(2 + exact, 4.0)
    if exact:
        loss_curve(runs, curves[0])
    _name_lines(training_error_curve(runs, curves[-1]))
    if not runs.shape:
        weight_curves(runs, last)
    elif exact:
        _final_values(runs, runs.loss, "final loss", last)
    else:
        _final_values(runs, runs.training_error, "final training error", last)
    title = _batch_title(runs) if runs.shape else f"{runs.step[-1]:,} steps of sgd"
    figure.suptitle(title + f"; {runs.diverged.sum():,} diverged" * bool(runs.diverged.any()))
    return figure


def plateau_figure(report: PlateauReport, run: Run | Training | None) -> Figure:
    """Each plateau as a bar at its loss, over the curve of any run."""
    if run is not None:
        require_one(run)
    figure, (ax,) = new_figure(1, 7.0)
    if run is not None:
        learning_curve(run, ax)
    elif report.plateaus or report.crossings:
        times = [t for plateau in report for t in (plateau.start, plateau.end)]
        times = [t for t in times + [crossing.t for crossing in report.crossings] if t > 0]
        losses = [plateau.loss for plateau in report] or [1.0]
        ax.set(xscale="log", xlim=(min(times) / 10, max(times) * 3), ylabel="loss")
        ax.set(yscale="log", ylim=(min(losses) / 5, max(losses) * 5))
    for plateau in report:
        ends = max(plateau.start, ax.get_xlim()[0]), plateau.end
        ax.hlines(plateau.loss, *ends, color=SINGULARITY_COLOURS[plateau.singularity], lw=5)
    _name_lines(plateau_marks(report, ax))
    counts = _counted(len(report), "plateau"), _counted(len(report.crossings), "crossing")
    figure.suptitle("{}, and {} of |z| = 1".format(*counts))
    return figure


def weight_curves(run: Run | Training, ax: Axes | None = None, **style: Any) -> Axes:
    """Every weight against time: a colour for each unit, with its output weight in bold.

    A flow on very many inputs is drawn in the span that it runs in.
    """
    require_one(run)
    label = "weight"
    if isinstance(run, Run) and run.final.inputs > _MOST_INPUTS and run.in_span is not run:
        run, label = run.in_span, "weight, with J in the span of the units"
    ax, t, names = axes_or_new(ax), np.asarray(run.t), weight_names(run.students)
    weights = np.asarray(flatten(run.students))[t > 0]
    form = Form.of(run.students)
    width = form.shape(run.students.units, run.students.inputs)[1]
    for index, name in enumerate(names):
        unit, column = divmod(index, width)
        is_outer = name[0] in "wc"
        dashes = "-" if is_outer else ["--", ":", "-."][column % 3]
        colour = GUIDE if name[0] == "c" else unit_colour(unit + 1)  # The output bias has no unit.
        own = {"ls": dashes, "c": colour, "lw": 1.2 + is_outer, "label": name}
        ax.plot(t[t > 0], weights[:, index], **styled(style, **own))
    ax.set(xscale="log" if np.isfinite(weights).any() else "linear", xlabel="$t$", ylabel=label)
    if len(names) <= _MOST_NAMED:
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plateau_marks(report: PlateauReport, ax: Axes | None = None, **style: Any) -> Axes:
    """Shade each plateau by its singularity, and rule the crossings, on any axes against time."""
    require(report, PlateauReport, "plateaus")
    ax = axes_or_new(ax)
    for kind in dict.fromkeys(plateau.singularity for plateau in report):
        name = f"plateau: {kind.name.lower()}" if kind else "plateau"
        shade: dict[str, Any] = {"color": SINGULARITY_COLOURS[kind], "alpha": 0.25, "lw": 0}
        for index, plateau in enumerate(p for p in report if p.singularity == kind):
            ax.axvspan(plateau.start, plateau.end, zorder=0, label=None if index else name, **shade)
    for index, crossing in enumerate(report.crossings):
        label = None if index else "$|z| = 1$"
        ax.axvline(crossing.t, **styled(style, color="black", ls=":", lw=1, label=label))
    ax.set_xlabel("$t$")
    return ax


def fisher_spectrum(run: Run, ax: Axes | None = None, **style: Any) -> Axes:
    """Each eigenvalue of the Fisher matrix against time. Those lost in rounding are left out."""
    require(run, Run, "flow")
    require_one(run)
    ax, t, spectrum = axes_or_new(ax), np.asarray(run.t), np.asarray(run.fisher_spectrum)
    shown = np.where(spectrum > _ROUNDING * spectrum[:, -1:], spectrum, np.nan)[t > 0]
    lines = ax.plot(
        t[t > 0], shown, **styled(style, color=next_colour(ax, method_colour(run)), lw=1.2)
    )
    for line in lines[1:]:
        line.set_label(None)
    ax.set(xlabel="$t$", ylabel="eigenvalues of the Fisher matrix")
    if np.isfinite(shown).any():
        ax.set(xscale="log", yscale="log")
    return ax


def _final_values(runs: Run | Training, values: Any, name: str, ax: Axes) -> None:
    distribution(np.asarray(values)[..., -1], ax, color=method_colour(runs)).set_xlabel(name)
    if ax.dataLim.x1 < 10 * ax.dataLim.x0:
        ax.set_xscale("linear")
        ax.ticklabel_format(axis="x", scilimits=(-2, 3))


def _batch_title(runs: Run | Training) -> str:
    count = _counted(math.prod(runs.loss.shape[:-1]), "run")
    return f"{count}: the median, with the {BAND[0]}th to the {BAND[1]}th percentile"


def _name_lines(ax: Axes) -> None:
    if 0 < len(ax.get_legend_handles_labels()[1]) <= _MOST_NAMED:
        ax.legend(frameon=False, loc="best")


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
