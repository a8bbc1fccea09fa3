"""Pictures of how tangled a map's basins are."""

import numpy as np
from matplotlib.figure import Figure

from jaxsing.basins.statistics.entropy import BasinEntropy
from jaxsing.basins.statistics.uncertainty import Uncertainty
from jaxsing.plot.canvas import new_figure
from jaxsing.plot.style import BLACK, BLUE, GUIDE, RISING


def entropy_figure(found: BasinEntropy) -> Figure:
    """The entropy of each box, laid out as the map is."""
    figure, (ax,) = new_figure(1, 4.8, 4.8)
    extent, top = (0, 1, 0, 1), max(found.local.max(), np.log(2))
    image = ax.imshow(found.local.T, RISING, vmin=0, vmax=top, origin="lower", extent=extent)
    figure.colorbar(image, ax=ax, label="entropy", shrink=0.8)
    ax.set(xlabel="share of the first axis", ylabel="share of the second axis")
    figure.suptitle(f"Basin entropy {found.entropy:.3g}, over {found.boxes:,} boxes")
    return figure


def uncertainty_figure(found: Uncertainty) -> Figure:
    """The measured shares, the fitted power, and the slope that a smooth boundary would have."""
    figure, (ax,) = new_figure(1)
    steps, shares = found.distances, found.shares
    # A line of least squares passes through the means.
    centre, level = np.exp(np.log([steps, shares]).mean(1))
    ax.loglog(steps, shares, "o", color=BLUE, label="measured", zorder=3)
    fitted = rf"$\alpha$ = {found.exponent:.3f} ± {found.error:.3f}"
    ax.plot(steps, level * (steps / centre) ** found.exponent, color=BLACK, label=fitted)
    ax.plot(steps, level * steps / centre, color=GUIDE, ls=":", label="a smooth boundary")
    ax.set_xticks(steps, map(str, steps))
    ax.set_xticks([], minor=True)
    ax.set(xlabel="distance, in steps of the grid", ylabel="share of moves that change the end")
    ax.legend(frameon=False)
    figure.suptitle(f"A boundary of dimension {found.dimension:.3f}")
    return figure
