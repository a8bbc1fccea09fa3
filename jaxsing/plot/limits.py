"""Pictures of where runs tend: the attractors of a sweep, and the best student of a search."""

import jax
import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.best import BestStudent
from jaxsing.plot.canvas import new_figure, stride, whole_ticks
from jaxsing.plot.style import GUIDE, OUTCOME_COLOURS, SIGNED
from jaxsing.plot.units import UnitView
from jaxsing.singular.labels import Outcome

_MOST_NAMED = 16  # Weights.


def attractors_figure(attractors: Attractors) -> Figure:
    """A row for each limit: its loss, beside its inner weights."""
    figure, (losses, weights) = new_figure(2, sharey=True, width_ratios=[2, 3])
    count, units, inputs = attractors.inner.shape
    figure.suptitle(f"{count:,} attractors")
    losses.set(xlabel="loss", ylabel="attractor")
    weights.set(xlabel="inner weights, unit by unit")
    if not count:
        return figure
    for outcome in map(Outcome, np.unique(attractors.outcome)):
        own = np.flatnonzero(attractors.outcome == outcome)
        colour, name = OUTCOME_COLOURS[outcome], outcome.name.lower()
        losses.plot(attractors.loss[own], own, "o", ms=5, color=colour, label=name)
    losses.ticklabel_format(axis="x", scilimits=(-2, 3))
    losses.legend(frameon=False)
    rows = attractors.inner.reshape(count, -1)[:: stride(count), :: stride(units * inputs)]
    extent = (0.5, units * inputs + 0.5, count - 0.5, -0.5)
    image = weights.imshow(
        rows, SIGNED, CenteredNorm(), aspect="auto", interpolation="nearest", extent=extent
    )
    figure.colorbar(image, ax=weights, label="weight")
    whole_ticks(losses.yaxis, weights.xaxis)
    if units * inputs <= _MOST_NAMED:
        names = [f"J{unit + 1}_{entry + 1}" for unit, entry in np.ndindex(units, inputs)]
        weights.set_xticks(np.arange(len(names)) + 1, names, rotation=90 * (len(names) > 8))
    return figure


def best_figure(best: BestStudent) -> Figure:
    """The starts in order of their last loss, beside the best student's units."""
    figure, (ends, plane, bars) = new_figure(3, 3.6, width_ratios=[4, 3.5, 1.5])
    order = np.argsort(best.basins.loss)
    loss, outcomes = best.basins.loss[order], best.basins.outcome[order]
    for outcome in best.basins.counts():
        own = np.flatnonzero(outcomes == outcome)
        ends.plot(own + 1, loss[own], ".", c=OUTCOME_COLOURS[outcome], label=outcome.name.lower())
    ends.axhline(best.loss, color=GUIDE, ls=":", label="lowest")
    ends.set(xlabel="starts, in order of loss", ylabel="final loss")
    if top := np.max(loss, initial=0, where=np.isfinite(loss)):
        ends.set_ylim(-0.05 * top, 1.15 * top)  # From 0, or one minimum's rounding would fill it.
    ends.legend(frameon=False)
    UnitView(plane, bars, jax.device_get(best.closest)[None], best.basins.teacher).show(0)
    verdict = best.outcome.name.lower() + ("" if best.attained else ", not attained")
    figure.suptitle(f"Width {best.closest.units}: loss {best.loss:.6g} ({verdict})")
    return figure
