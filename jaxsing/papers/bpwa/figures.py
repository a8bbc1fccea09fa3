"""The spread of errors that the tables' means hide."""

from matplotlib.figure import Figure

from jaxsing import plot
from jaxsing.papers.bpwa.experiments import DEFAULT, Experiments
from jaxsing.papers.layout import legend_below, panels

_STYLES = {
    f"{method}, {start}": {"color": plot.METHOD_COLOURS[method.lower()], "ls": dashes}
    for method in ("BPWA", "LM", "ELM")
    for start, dashes in [("U", "-"), ("NW", "--")]
} | {DEFAULT: {"color": plot.METHOD_COLOURS["auto"], "ls": "-"}}


def errors(experiments: Experiments) -> Figure:
    """The distribution of each method's test error."""
    figure, axes = panels("Sinc", "Hermite")
    for ax, results in zip(axes, (experiments.sinc, experiments.hermite), strict=True):
        for name, style in _STYLES.items():
            plot.distribution(results[name].test, ax, label=name, **style)
        ax.set(xlabel="test sum of squares")
    return legend_below(figure, axes[0], "U starts from U[−1, 1], and NW from Nguyen–Widrow")
