"""The figures. A colour means the same in all of them."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxsing as js
from jaxsing import plot
from jaxsing.papers.layout import from_zero, legend_below, linear_time, panels
from jaxsing.papers.singularities.experiments import PAIR, T_END, TARGET_LOSS, Experiments, final_h

Style = dict[str, Any]

BLUE, VERMILION = plot.PALETTE[:2]
GRADIENT = plot.METHOD_COLOURS["gradient"]
_TABLES: list[Style] = [
    {"color": VERMILION, "label": "Table 1's start"},
    {"color": BLUE, "label": "Table 2's start", "ls": "--"},
]
_RULES: dict[str, Style] = {
    "gradient": {"label": "gradient"},
    "natural": {"label": "natural gradient", "ls": "-."},
    "bpwa": {"label": "BPWA", "ls": (0, (4, 1))},
}
_LAWS: dict[str, Style] = {
    "paper": {"label": "eq. (55)"},
    "corrected": {"label": "corrected law"},
}
_GUIDE: Style = {"color": "black", "ls": ":", "lw": 1}
_DISTANCE = "Distance from the singularity"


def plateau(experiments: Experiments) -> Figure:
    """Figure 1: a plateau, on Table 2's run."""
    figure, (loss, h) = panels("Loss", _DISTANCE)
    run = experiments.tables[1]
    report, style = js.plateaus(run), _TABLES[1] | {"ls": "-"}
    plot.plateau_marks(report, linear_time(plot.loss_curve(run, loss, **style)))
    plot.plateau_marks(report, linear_time(from_zero(plot.h_curve(run, h, **PAIR, **style))))
    return legend_below(figure, loss)


def reduced_laws(experiments: Experiments) -> Figure:
    """Figure 2: the paths of the two reduced laws, and the full flow that decides between them."""
    figure, (*families, test) = panels(
        "The paper's paths", "The corrected paths", "A test, on the teacher (1.2, ±0.1)"
    )
    reduced = experiments.reduction
    plot.h_z_path(reduced.run, test, color=GRADIENT, alpha=0.3, lw=4, label="full flow", **PAIR)
    start = (reduced.z[0], reduced.h[0])
    view: Style = {"through": [start], "z_limits": (0.46, 0.505), "h_limit": 0.03}
    for ax, (law, style) in zip(families, _LAWS.items(), strict=True):
        plot.reduced_paths(experiments.line, ax, law=law, **style)
        plot.reduced_paths(reduced.line, test, law=law, **(style | view))
    return legend_below(figure, test)


def real_paths(experiments: Experiments) -> Figure:
    """Figure 3: the averaged flow from seven starts."""
    figure, (loss, path) = panels("Loss", "Paths, from ○ to ×")
    other: Style = {"color": "0.6", "lw": 1}
    styles = [other | {"label": "other values of $w_2$"}, *[other] * 4, *_TABLES]
    for run, style in zip([*experiments.neighbours, *experiments.tables], styles, strict=True):
        plot.loss_curve(run, loss, **style)
        plot.h_z_path(run, path, **PAIR, **style)
    linear_time(loss)
    path.axvline(1, label="$z = 1$", **_GUIDE)
    path.set_yscale("log")
    return legend_below(figure, path)


def averaged(experiments: Experiments) -> Figure:
    """Figure 4: the two tables' runs, and what follows the paper's end."""
    figure, axes = panels("Loss", _DISTANCE, "Loss, for longer", "Distance, for longer")
    for runs, (loss, h) in [(experiments.tables, axes[:2]), (experiments.extended, axes[2:])]:
        for run, style in zip(runs, _TABLES, strict=True):
            plot.loss_curve(run, loss, **style)
            plot.h_curve(run, h, **PAIR, **style)
    linear_time(axes[0])
    linear_time(from_zero(axes[1]))
    for ax in axes[2:]:
        ax.axvline(T_END, label="end of (a) and (b)", **_GUIDE)
        ax.set_xlim(0.1, 1e7)
    axes[2].set_ylim(1e-8, 0.05)
    return legend_below(figure, axes[2])


def batch(experiments: Experiments) -> Figure:
    """Figure 5: batch learning, over many data sets."""
    figure, (*curves, ends) = panels("Training error", _DISTANCE, "Exact loss", "Where runs end")
    for runs, style in zip(experiments.batch, _TABLES, strict=True):
        _learning_curves(runs, curves, style)
        plot.distribution(final_h(runs), ends, **style)
    error, h, loss = map(linear_time, curves)
    error.set(yscale="linear", ylim=(1e-3, 2e-3))
    from_zero(h)
    loss.set_ylim(1e-5, 1e-3)
    ends.set_xlabel("final $h$")
    return legend_below(figure, h, _bands(experiments))


def online(experiments: Experiments) -> Figure:
    """Figure 6: online learning from Table 1's start, over many data sets."""
    figure, (*curves, escapes) = panels(
        "Training error", _DISTANCE, "Exact loss", "When runs escape"
    )
    runs, flow, (error, h, loss) = experiments.online, experiments.extended[0], curves
    one: Style = {"color": "0.4", "lw": 0.6, "label": "the first data set"}
    average: Style = {"color": GRADIENT, "ls": "--", "lw": 1.2, "label": "averaged flow"}
    _learning_curves(runs[0], curves, one)
    _learning_curves(runs, curves, _TABLES[0])
    plot.h_curve(flow, h, **PAIR, **average)
    plot.loss_curve(flow, loss, **average)
    for ax in curves:
        ax.set_xlim(runs.t[1], runs.t[-1])
    error.set_ylim(1e-3, 0.03)
    error.tick_params(axis="y", which="minor", labelleft=False)
    h.set_ylim(5e-4, 1)
    loss.set_ylim(5e-7, 0.05)
    plot.distribution(experiments.escape_times, escapes, **_TABLES[0])
    escapes.axvline(float(flow.hitting_time), **average)
    escapes.set(xlabel=f"time to a loss of {TARGET_LOSS:g}", xscale="log", xlim=(1e3, 1e7))
    return legend_below(figure, loss, _bands(experiments))


def rules(experiments: Experiments) -> Figure:
    """The three learning rules from Table 1's start."""
    figure, (loss, h) = panels("Loss from Table 1's start", _DISTANCE)
    for rule, run in experiments.rules.items():
        time = f"{run.hitting_time:,.{0 if run.hitting_time > 1000 else 1}f}"
        label = f"{_RULES[rule]['label']}: {time}"
        style = _RULES[rule] | {"label": label, "color": plot.METHOD_COLOURS[rule]}
        plot.loss_curve(run, loss, **style).set(xlim=(0.01, 1e7), ylim=(1e-8, 0.05))
        plot.h_curve(run, h, **PAIR, **style).set_xlim(0.01, 1e7)
    loss.axhline(TARGET_LOSS, **_GUIDE)
    return legend_below(figure, h, f"Time to a loss of {TARGET_LOSS:g} (dotted)")


def spectra(experiments: Experiments) -> Figure:
    """Why Table 1's run is slow, and why it is not trapped."""
    figure, (along_run, along_line) = panels("Along Table 1's run", "Along the singular line")
    run = experiments.extended[0]
    plot.fisher_spectrum(run, along_run, **_TABLES[0]).set_xlim(0.1, 1e7)
    plot.plateau_marks(js.plateaus(run), along_run)
    plot.line_spectrum(experiments.line, along_line)
    return legend_below(figure, along_run)


def _learning_curves(runs: js.Training, axes: list[Axes], style: Style) -> None:
    plot.training_error_curve(runs, axes[0], **style)
    plot.h_curve(runs, axes[1], **PAIR, **style)
    plot.loss_curve(runs, axes[2], **style)


def _bands(experiments: Experiments) -> str:
    return f"Medians of {experiments.data_sets} data sets, with the 10th to the 90th percentile"
