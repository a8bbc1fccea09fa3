"""Basin entropy: how unsure the end is when the start is known only to within a box."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.basins.statistics.maps import label_map, tiles
from jaxsing.network.checks import whole_number


class BasinEntropy(NamedTuple):
    """The result of `basin_entropy`. Logarithms are natural.

    Attributes:
        entropy: The mean entropy of all boxes.
        boundary_entropy: The mean entropy of those with more than one label, or NaN if none has.
        boxes: The number of boxes.
        boundary_boxes: The number with more than one label.
    """

    entropy: float
    boundary_entropy: float
    boxes: int
    boundary_boxes: int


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
    total, boxes, mixed = 0.0, 0, 0
    for region in tiles(labels.shape, side=box):
        entropies = _entropies(labels.read(region), box)
        total, boxes = total + float(entropies.sum()), boxes + len(entropies)
        mixed += int(np.count_nonzero(entropies))
    return BasinEntropy(total / boxes, total / mixed if mixed else np.nan, boxes, mixed)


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
