"""The picture of a refined map."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from jaxsing.basins.boundaries.refined import RefinedMap
from jaxsing.network.mlp import MLP
from jaxsing.plot.basins import attractor_map, draw_map, is_scale, map_stride, mark_students
from jaxsing.plot.captions import sweep_title


def refined_figure(refined: RefinedMap, *, marks: dict[str, MLP] | None = None) -> Figure:
    """The attractors, in the colours of a sweep's map, beside the pixels that were computed.

    Args:
        refined: The result of `refine`, with two axes.
        marks: Students to mark and name, if they lie on the map.
    """
    if len(refined.shape) != 2 or not all(map(is_scale, refined.axes)):
        raise ValueError(
            "only a map with two axes, each rising or falling, can be drawn, and this one has "
            f"shape {refined.shape}; slice its to_xarray() instead"
        )
    basins = refined.labelled()

    figure, (left, right) = plt.subplots(1, 2, figsize=(12.5, 6.6), layout="constrained")
    handles = attractor_map(basins, refined.axes, left)
    draw_map(right, refined.axes, _share_computed(refined), cmap="Greys", vmin=0, vmax=1)
    share = refined.trajectories / basins.size
    right.set_title(f"Computed (dark, {share:.1%}) and filled in (white)")
    handles += mark_students(basins, marks or {}, left, right)
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"{refined.trajectories:,} of {sweep_title(basins)}")
    return figure


def _share_computed(refined: RefinedMap) -> np.ndarray:
    """For each cell of the picture. Sampling would alias with the lattices."""
    across, up = map(map_stride, refined.shape)
    rows = [
        refined.computed[first : first + across].mean(0)
        for first in range(0, refined.shape[0], across)
    ]
    edges = np.arange(0, refined.shape[1], up)
    return np.add.reduceat(rows, edges, axis=1) / np.diff(edges, append=refined.shape[1])
