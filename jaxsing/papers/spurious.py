"""Safran and Shamir, *Spurious local minima are common in two-layer ReLU neural networks*.

Student and teacher have k ReLU units on k inputs, with output weights fixed at 1. Each of
`FIGURES` and `TABLES` is a function of one `Experiments`.
"""

import functools

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest, fisher_exact

import jaxsing as js
from jaxsing.papers.layout import legend_below, panels
from jaxsing.papers.table import Table

# For each width, how many of the authors' runs ended above the threshold, and their mean loss.
PUBLISHED = {6: (3, 0.02508), 8: (126, 0.02151), 10: (346, 0.02034), 12: (585, 0.02128)}
PUBLISHED_RUNS = 1000
THRESHOLD = 1e-3


def sweep(width: int, runs: int, seed: int = 0) -> js.Basins:
    """Starts from N(0, 1/k), each run to its fate, on an orthonormal teacher."""
    options: dict = {"seed": seed, "distribution": "normal", "scale": width**-0.5}
    inner = js.random_starts(runs, width, width, **options).inner
    starts = js.MLP(inner, np.ones((runs, width)), activation="relu")
    return js.sweep(starts, js.MLP(np.eye(width), np.ones(width), activation="relu"), rate=(1, 0))


class Experiments:
    """The sweeps, made when they are first needed."""

    def __init__(
        self, runs: int = PUBLISHED_RUNS, seed: int = 0, widths: tuple = (*PUBLISHED,)
    ) -> None:
        self.runs, self.seed, self.widths = runs, seed, widths

    @functools.cached_property
    def stuck(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each width, the loss and the outcome of the runs that end above the threshold."""
        sweeps = {width: sweep(width, self.runs, self.seed) for width in self.widths}
        above = {width: ~(basins.loss <= THRESHOLD) for width, basins in sweeps.items()}
        return {k: (b.loss[above[k]], b.outcome[above[k]]) for k, b in sweeps.items()}


def shares(experiments: Experiments) -> Table:
    """Ours beside the paper's. p is that of Fisher's exact test of the two shares."""
    rows = []
    for width, (losses, outcomes) in experiments.stuck.items():
        (theirs, their_loss), ours, runs = PUBLISHED[width], len(losses), experiments.runs
        low, high = binomtest(ours, runs).proportion_ci()
        p = fisher_exact([[ours, runs - ours], [theirs, PUBLISHED_RUNS - theirs]]).pvalue
        rows.append(
            [
                str(width),
                f"{ours / runs:.1%}",
                f"{low:.1%} to {high:.1%}",
                f"{theirs / PUBLISHED_RUNS:.1%}",
                f"{p:.2f}",
                f"{losses.mean():.5f}" if ours else "",
                f"{their_loss:.5f}",
                f"{np.count_nonzero(outcomes == js.Outcome.MINIMUM)} of {ours}",
            ]
        )
    header = ["k", "Share", "95% interval", "Paper", "p", "Loss", "Paper's", "MINIMUM"]
    return Table(
        f"Of {experiments.runs:,} runs, those that end above loss {THRESHOLD:g}", header, rows
    )


def figure(experiments: Experiments) -> Figure:
    """The shares against the width, beside the losses of the minima."""
    drawing, (left, right) = panels("Runs that end in a spurious minimum", "Their losses")
    widths, (blue, vermilion, *_) = list(experiments.stuck), js.plot.PALETTE
    counts = [len(losses) for losses, _ in experiments.stuck.values()]
    ours = np.array(counts) / experiments.runs
    ends = np.array([binomtest(count, experiments.runs).proportion_ci() for count in counts]).T
    left.errorbar(
        widths, 100 * ours, 100 * abs(ends - ours[None]), marker="o", ms=4, c=blue, label="jaxsing"
    )
    theirs, their_losses = np.array([PUBLISHED[width] for width in widths]).T
    left.plot(
        widths,
        100 * theirs / PUBLISHED_RUNS,
        "x",
        c=vermilion,
        zorder=3,
        label="Safran and Shamir (in b, the mean)",
    )
    for width, (losses, _) in experiments.stuck.items():
        right.plot(np.full(len(losses), width), losses, "_", ms=12, c=blue, alpha=0.5)
    right.plot(widths, their_losses, "x", c=vermilion)
    left.set(xlabel="units, $k$", ylabel="share (%)", xticks=widths)
    right.set(xlabel="units, $k$", ylabel="loss", xticks=widths)
    return legend_below(drawing, left)


FIGURES, TABLES = {"minima": figure}, {"shares": shares}
