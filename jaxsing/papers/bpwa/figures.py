"""The spread of errors that the tables' means hide."""

from matplotlib.figure import Figure

from jaxsing import plot
from jaxsing.papers.bpwa.experiments import DEFAULT, Experiments
from jaxsing.papers.layout import legend_below, panels

BLUE, VERMILION, GREEN = plot.PALETTE[:3]
_STYLES = {
    f"{method}, {start}": {"color": colour, "ls": dashes}
    for method, colour in [("BPWA", VERMILION), ("LM", BLUE), ("ELM", GREEN)]
    for start, dashes in [("U", "-"), ("NW", "--")]
} | {DEFAULT: {"color": "black", "ls": "-"}}


def errors(experiments: Experiments) -> Figure:
    """The distribution of each method's test error."""
    figure, axes = panels("Sinc", "Hermite")
    for ax, results in zip(axes, (experiments.sinc, experiments.hermite), strict=True):
        for name, style in _STYLES.items():
            plot.distribution(results[name].test, ax, label=name, **style)
        ax.set(xlabel="test sum of squares")
    return legend_below(figure, axes[0], "U starts from U[−1, 1], and NW from Nguyen–Widrow")
