"""The uncertainty exponent: how fast the doubt about the end falls as the start is better known."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsing.basins.blocks import Shape
from jaxsing.basins.statistics.maps import LabelMap, label_map, tiles
from jaxsing.network.checks import whole_number
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, dataset, table

_USUAL_DISTANCES = (1, 2, 4, 8, 16)
_FEWEST = 3  # Distances. A line through two has no error to measure.


class Uncertainty(NamedTuple):
    """The result of `uncertainty_exponent`.

    Attributes:
        exponent: α: 1 for a smooth boundary, and 0 for labels that are mixed at every scale.
        error: The standard error of that slope, from the scatter about the fitted line.
        dimension: The boundary's: the number of axes less α.
        distances: Each ε, in steps of the grid.
        shares: Each f(ε).
    """

    exponent: float
    error: float
    dimension: float
    distances: Int[np.ndarray, " distances"]
    shares: Float[np.ndarray, " distances"]

    def plot(self) -> Figure:
        """Draw f(ε) and the fitted power, on logarithmic axes."""
        from jaxsing.plot.statistics import uncertainty_figure

        return uncertainty_figure(self)

    def to_xarray(self) -> Dataset:
        """The `share` along `distance`, and the three numbers of the fit."""
        fit = along(exponent=self.exponent, error=self.error, dimension=self.dimension)
        return dataset(fit | along("distance", share=self.shares), {"distance": self.distances})

    def to_pandas(self) -> DataFrame:
        """A row for each distance."""
        return table(self.to_xarray(), ["distance"], ["share"])

    def __repr__(self) -> str:
        return (
            f"Uncertainty(exponent {self.exponent:.3f} ± {self.error:.3f}, dimension "
            f"{self.dimension:.3f}, from {self.distances[0]} to {self.distances[-1]} steps)"
        )


def uncertainty_exponent(
    basins: Any, distances: Any = None, *, by: str | None = None
) -> Uncertainty:
    """Fit f(ε) ∝ ε^α, where f is the share of moves by ±ε along an axis that change the label.

    See Grebogi, McDonald, Ott and Yorke, *Final state sensitivity: an obstruction to
    predictability*. Every ε moves the same points: those that the largest keeps on the map.

    Args:
        basins: The result of `sweep` on a grid with any number of axes, or an array of labels.
        distances: Three or more ε, in steps of the grid. The default is 1, 2 and 4, with 8 and 16
            if they are at most a sixteenth of the shortest axis.
        by: A sweep's labels: `"attractor"`, which is the default, `"family"` or `"outcome"`.

    >>> import numpy as np, jaxsing as js
    >>> x, y = np.ogrid[-1:1:200j, -1:1:200j]
    >>> print(f"{js.uncertainty_exponent(x**2 + y**2 < 0.5).dimension:.2f}")
    1.00
    """
    from scipy.stats import linregress

    labels = label_map(basins, by)
    steps = _checked_distances(distances, labels.shape)
    shares = _changed_shares(labels, steps)
    if not shares.all():
        raise ValueError(
            f"no move by {steps[shares == 0][0]} changes a label, so there is no boundary to "
            f"measure at that distance; points within {steps[-1]} of an edge are not moved"
        )
    fit = linregress(np.log(steps), np.log(shares))
    exponent, error = float(fit.slope), float(np.nan_to_num(fit.stderr))  # NaN for a level line.
    return Uncertainty(exponent, error, len(labels.shape) - exponent, steps, shares)


def _changed_shares(labels: LabelMap, steps: Int[np.ndarray, " d"]) -> Float[np.ndarray, " d"]:
    margin, changed, moves = int(steps[-1]), np.zeros(len(steps), np.int64), 0
    for region in tiles(labels.shape, margin=margin):
        for axis, part in enumerate(region):
            wider = slice(part.start - margin, part.stop + margin)
            tile = labels.read((*region[:axis], wider, *region[axis + 1 :])).swapaxes(0, axis)
            here = tile[margin:-margin]
            moves += 2 * here.size
            for index, step in enumerate(steps):
                for first in (margin - step, margin + step):
                    changed[index] += np.count_nonzero(tile[first : first + len(here)] != here)
    return changed / moves


def _checked_distances(distances: Any, shape: Shape) -> Int[np.ndarray, " distances"]:
    if distances is None:
        distances = [step for step in _USUAL_DISTANCES if step <= max(4, min(shape) // 16)]
    steps = np.unique([whole_number("distances", step) for step in np.ravel(distances).tolist()])
    if len(steps) < _FEWEST:
        raise ValueError(f"distances must hold at least {_FEWEST} different ones, got {len(steps)}")
    if 2 * steps[-1] >= min(shape):
        raise ValueError(
            f"a distance of {steps[-1]} needs more than {2 * steps[-1]} points along each axis, "
            f"and the map has shape {shape}"
        )
    return steps
