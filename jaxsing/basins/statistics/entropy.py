"""Basin entropy: how unsure the end is when the start is known only to within a box."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.basins.statistics.maps import label_map, tiles
from jaxsing.network.checks import whole_number
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, dataset, table

_MOST_CELLS = 256  # Along each axis of the picture.


class _Totals(NamedTuple):
    entropy: float
    boundary_entropy: float
    boxes: int
    boundary_boxes: int


class BasinEntropy(_Totals):
    """The result of `basin_entropy`. Logarithms are natural. It unpacks into its first four values.

    Attributes:
        entropy: The mean entropy of all boxes.
        boundary_entropy: The mean entropy of those with more than one label, or NaN if none has.
        boxes: The number of boxes.
        boundary_boxes: The number with more than one label.
        local: The entropy of each box along the map's first two axes, averaged over any others.
            Past 256 boxes along an axis, neighbours are averaged too.
    """

    local: Float[np.ndarray, "across up"]

    def plot(self) -> Figure:
        """Draw where on the map the entropy lies."""
        from jaxsing.plot.statistics import entropy_figure

        return entropy_figure(self)

    def to_xarray(self) -> Dataset:
        """The four numbers, and `local`."""
        return dataset(along(**self._asdict()) | along("across", "up", local=self.local))

    def to_pandas(self) -> DataFrame:
        """One row, with the four numbers."""
        return table(self.to_xarray(), [], self._fields)

    def __repr__(self) -> str:
        mixed = f", with {self.boundary_entropy:.4g}" if self.boundary_boxes else ""
        return (
            f"BasinEntropy({self.entropy:.4g} over {self.boxes:,} boxes; "
            f"{self.boundary_boxes:,} on a boundary{mixed})"
        )


def basin_entropy(basins: Any, box: int = 5, *, by: str | None = None) -> BasinEntropy:
    """The mean of −Σⱼ pⱼ log pⱼ over boxes that tile a map, where label j fills pⱼ of a box.

    See Daza, Wagemakers, Georgeot, Guéry-Odelin and Sanjuán, *Basin entropy: a new tool to analyze
    uncertainty in dynamical systems*.

    Args:
        basins: The result of `sweep` on a grid with any number of axes, or an array of labels.
        box: The points along each side of a box. Those left over at the far edges are not used.
        by: A sweep's labels: `"attractor"`, which is the default, `"family"` or `"outcome"`.

    >>> import jaxsing as js
    >>> found = js.basin_entropy([[0, 0, 0, 1], [0, 0, 0, 1]], box=2)
    >>> print(f"{found.entropy:.4f} {found.boundary_entropy:.4f}")
    0.3466 0.6931
    """
    box, labels = whole_number("box", box, at_least=2), label_map(basins, by)
    if box > min(labels.shape):
        raise ValueError(f"a box of side {box} does not fit in a map of shape {labels.shape}")
    counts = np.array([*labels.shape, box][:2]) // box
    cells = np.minimum(counts, _MOST_CELLS)
    sums, boxes, mixed = np.zeros(cells.prod()), np.zeros(cells.prod(), np.int64), 0
    for region in tiles(labels.shape, side=box):
        entropies = _entropies(labels.read(region), box)
        mesh = np.ix_(*(np.arange(part.start // box, part.stop // box) for part in region))
        across, up = (i * c // n for i, c, n in zip([*mesh, 0], cells, counts, strict=False))
        cell = np.broadcast_to(across * cells[1] + up, [index.size for index in mesh]).ravel()
        sums += np.bincount(cell, entropies, len(sums))
        boxes += np.bincount(cell, minlength=len(boxes))
        mixed += int(np.count_nonzero(entropies))
    total, count = float(sums.sum()), int(boxes.sum())
    found = BasinEntropy(total / count, total / mixed if mixed else np.nan, count, mixed)
    found.local = (sums / boxes).reshape(cells)
    return found


def _entropies(tile: np.ndarray, box: int) -> Float[np.ndarray, " boxes"]:
    rank, points = tile.ndim, box**tile.ndim
    split = tile.reshape([part for length in tile.shape for part in (length // box, box)])
    boxes = split.transpose(*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)).reshape(-1, points)
    boxes = np.sort(boxes, axis=1)
    begins = np.ones(boxes.shape, bool)
    begins[:, 1:] = boxes[:, 1:] != boxes[:, :-1]
    runs = np.flatnonzero(begins)
    shares = np.diff(runs, append=boxes.size) / points
    return np.bincount(runs // points, -shares * np.log(shares))
