"""Pictures of verdicts: on a network's units, and on a derivation."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from jaxsing.plot.canvas import new_figure, stride, whole_ticks
from jaxsing.plot.style import BLACK, CHECK_COLOURS, GUIDE, SINGULARITY_COLOURS
from jaxsing.singular.labels import Singularity
from jaxsing.singular.unit_report import UnitReport
from jaxsing.singular.verification import Verification

_RGB = np.array([to_rgb(SINGULARITY_COLOURS[kind]) for kind in Singularity])
_CANCELLING: dict[str, Any] = {"color": BLACK, "marker": "x", "ls": "", "label": "cancelling"}
_SMALLEST_SHARE, _SMALLEST_ERROR, _LARGEST_ERROR = 1e-6, 1e-17, 1e6  # The ends of the axes.


def units_figure(report: UnitReport) -> Figure:
    """A bar for each unit's share of the output or, for a batch, a row for each unit's verdicts."""
    figure, (ax,) = new_figure(1, 7.0)
    (_share_bars if report.share.ndim == 1 else _verdict_rows)(report, ax)
    handles = [
        Patch(color=SINGULARITY_COLOURS[kind], label=kind.name.lower() if kind else "sound")
        for kind in map(Singularity, np.unique(report.singularity))
    ]
    marks = ax.lines[: int(report.cancelling.any())]
    figure.legend(handles=[*handles, *marks], loc="outside upper center", ncols=5, frameon=False)
    return figure


def verification_figure(check: Verification) -> Figure:
    """A bar for the largest error in each region."""
    figure, (ax,) = new_figure(1, 6.0, 3.4)
    errors = np.array(list(check.errors.values()))
    ends = errors.clip(_SMALLEST_ERROR, _LARGEST_ERROR)
    colours = [CHECK_COLOURS[bool(error <= check.tol)] for error in errors]
    bars = ax.barh(list(check.errors), ends, color=colours, log=True)
    ax.bar_label(bars, [f"{error:.1e}" for error in errors], padding=3)
    tol = float(np.clip(check.tol, _SMALLEST_ERROR, _LARGEST_ERROR))
    ax.axvline(tol, color=GUIDE, ls=":")
    ax.set(xlim=(_SMALLEST_ERROR, 1e3 * max(ends.max(), tol)), xlabel="largest relative error")
    ax.invert_yaxis()
    figure.suptitle(f"{'Passed' if check else 'Failed'}, with tol = {check.tol:g} (dotted)")
    return figure


def _share_bars(report: UnitReport, ax: Axes) -> None:
    numbers = np.arange(len(report.share)) + 1
    shares = np.nan_to_num(report.share).clip(2 * _SMALLEST_SHARE)  # A dead unit keeps a stub.
    ax.bar(numbers, shares, color=_RGB[report.singularity], log=True)
    ax.plot(numbers[report.cancelling], 1.5 * shares[report.cancelling], **_CANCELLING)
    ax.set(xlabel="unit", ylabel="share of the output", ylim=(shares.min() / 3, 3 * shares.max()))
    whole_ticks(ax.xaxis)
    if np.isnan(report.share).any():
        ax.set_title("The network is not finite on these inputs")


def _verdict_rows(report: UnitReport, ax: Axes) -> None:
    *batch, units = report.share.shape
    count = math.prod(batch)
    verdicts, cancelling, share = (
        array.reshape(count, units)[:: stride(count)].T
        for array in (report.singularity, report.cancelling, report.share)
    )
    pixels = np.where(np.isnan(share)[..., None], 1.0, _RGB[verdicts])
    extent = (-0.5, max(count, 1) - 0.5, units + 0.5, 0.5)
    ax.imshow(pixels, aspect="auto", interpolation="nearest", extent=extent)
    every = stride(verdicts.shape[1], 60)  # More marks would hide the colours.
    rows, columns = np.nonzero(cancelling[:, ::every])
    ax.plot(columns * every * stride(count), rows + 1, ms=4, **_CANCELLING)
    ax.set(xlabel="network", ylabel="unit")
    whole_ticks(ax.xaxis, ax.yaxis)
