"""A sweep on a grid, or an array of labels, as a map that is read one tile at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsing.basins.blocks import Shape, block_shape, blocks_of
from jaxsing.basins.boundaries.refined import RefinedMap
from jaxsing.basins.result import Basins
from jaxsing.basins.statistics.design import repeating_axes, scattered_axes, teacher_axes
from jaxsing.basins.statistics.groups import Labels

Region = tuple[slice, ...]

_POINTS_IN_TILE = 2**20


class LabelMap(NamedTuple):
    """A label at each point of a grid. Axes of length 1 are left out."""

    labels: Any
    whole_shape: Shape

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return tuple(length for length in self.whole_shape if length > 1)

    def read(self, region: Region) -> np.ndarray:
        """The labels in a region."""
        parts = iter(region)
        whole = tuple(next(parts) if length > 1 else slice(0, 1) for length in self.whole_shape)
        return np.asarray(self.labels[whole]).reshape([part.stop - part.start for part in region])


def label_map(basins: Any, by: str | None) -> LabelMap:
    """Check that `basins` is a map. `by` says what a sweep's labels are."""
    basins = basins.labelled() if isinstance(basins, RefinedMap) else basins
    if isinstance(basins, Basins):
        found = LabelMap(_labels_of_sweep(basins, "attractor" if by is None else by), basins.shape)
    else:
        labels = basins if hasattr(basins, "dtype") else np.asarray(basins)
        if np.dtype(labels.dtype).kind not in "iub":
            raise TypeError(
                "basins must be the result of sweep, or an array of whole numbers, "
                f"got {type(basins).__name__} of {labels.dtype}"
            )
        if by is not None:
            raise ValueError("by is for the result of sweep, and not for an array of labels")
        found = LabelMap(labels, tuple(labels.shape))
    if not found.shape or 0 in found.whole_shape:
        raise ValueError(f"basins must be a grid of many points, got shape {found.whole_shape}")
    return found


def tiles(shape: Shape, *, side: int = 1, margin: int = 0) -> Iterator[Region]:
    """Regions that cover a grid in whole boxes of this `side`, but for a `margin` all round."""
    boxes = tuple((length - 2 * margin) // side for length in shape)
    most = max(1, _POINTS_IN_TILE // side ** len(shape))
    for block in blocks_of(boxes, block_shape(boxes, most)):
        yield tuple(slice(margin + p.start * side, margin + p.stop * side) for p in block.region)


def _labels_of_sweep(basins: Basins, by: str) -> Labels:
    labels = Labels(basins, by)
    if not basins.finished:
        raise ValueError("the sweep is unfinished, so its map has holes; run it again to the end")
    if scattered := scattered_axes(basins.starts):
        raise ValueError(
            f"the starts are not in order along {basins.axes[scattered[0]].name!r}, and this "
            "needs neighbours to be close; make them with grid or plane"
        )
    if labels.by_limit and teacher_axes(basins.teacher_shape, basins.shape):
        raise ValueError(
            "each teacher has its own attractors, so they make no common map; pass "
            "by='outcome', or one teacher's labels, such as basins.attractor[0]"
        )
    if (repeats := repeating_axes(basins.starts)) and len(repeats) < len(basins.shape):
        raise ValueError(
            f"the starts repeat along {basins.axes[repeats[0]].name!r}, so that is no direction of "
            "their map; pass one map's labels, such as basins.attractor[0]"
        )
    return labels
