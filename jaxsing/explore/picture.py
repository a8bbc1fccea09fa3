"""The explorer's figure: the map, beside the loss and the path of one start."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsing.basins.result import Basins
from jaxsing.explore.colours import Colours
from jaxsing.explore.scene import Scene, Visit
from jaxsing.plot import h_z_path, loss_curve, weight_curves
from jaxsing.plot.basins import attractor_map, hitting_time_map
from jaxsing.singular.labels import Outcome

WIDTH, HEIGHT = 880, 520  # Pixels.
MAP_PLACE = (68, 150, 425, 340)  # Left, bottom, width with a colour bar, and height.
RUN_PLACES = ((570, 310, 298, 180), (570, 48, 298, 180))
MAPS = ("attractor", "hitting time")

_DPI = 100
_LEGEND_ROWS = 7  # More get smaller type.
_LARGEST_LINEAR_Z = 10
_WIDEST_LINEAR_H = 100  # The ratio of the largest h to the smallest.


class Picture:
    """Its panels have fixed places, so that the map never moves under the pointer."""

    def __init__(self) -> None:
        self.figure = Figure((WIDTH / _DPI, HEIGHT / _DPI), _DPI)
        self.figure.set_layout_engine("none")
        self.map: Axes | None = None
        self._weights: list[str] = []
        self._colours = Colours()

    def say(self, text: str) -> None:
        """Show nothing but this."""
        self.figure.clear()
        self.map = None
        self.figure.text(0.5, 0.5, text, ha="center", color="grey", size=14)

    def show(self, scene: Scene, basins: Basins, colour: str, visit: Visit | None) -> None:
        """Draw the map, and the student's run if it has come."""
        self.figure.clear()
        self.map = ax = self._axes(*MAP_PLACE)
        if colour == "attractor":
            handles = attractor_map(basins, basins.axes, ax, self._colours.steady)
        else:
            handles = hitting_time_map(basins, basins.axes, ax)
        self._weights, (across, up) = list(scene.plane), scene.plane.values()
        ax.set(xlim=across, ylim=up, anchor="W")
        ax.plot(*scene.point.values(), "o", color="white", mec="black", ms=8, mew=1.5)
        size = 8 * min(1, _LEGEND_ROWS / max(1, math.ceil(len(handles) / 2)))
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0, 108 / HEIGHT), "ncols": 2}
        spacing: Any = {"labelspacing": 0.2, "columnspacing": 1, "handlelength": 1.2}
        self.figure.legend(handles=handles, frameon=False, fontsize=size, **place, **spacing)
        if visit is not None:
            _loss(visit, self._axes(*RUN_PLACES[0]))
            _path(visit, self._axes(*RUN_PLACES[1]))
        for panel in self.figure.axes:
            panel.title.set_fontsize(10)
            panel.tick_params(which="both", labelsize=8)
            # They take half of a frame's time, but may be all that a short colour bar has.
            if panel.get_label() != "<colorbar>":
                panel.minorticks_off()

    def point_at(self, event: Any) -> dict[str, float] | None:
        """Where a click fell on the map, to as many digits as its pixel has."""
        if self.map is None or event.inaxes is not self.map:
            return None
        widths = np.ptp([self.map.get_xlim(), self.map.get_ylim()], axis=1)
        digits = np.ceil(-np.log10(widths / self.map.bbox.width)).astype(int).tolist()
        values = map(round, (float(event.xdata), float(event.ydata)), digits)
        return dict(zip(self._weights, values, strict=True))

    def _axes(self, left: int, bottom: int, width: int, height: int) -> Axes:
        return self.figure.add_axes((left / WIDTH, bottom / HEIGHT, width / WIDTH, height / HEIGHT))


def verdict(visit: Visit) -> str:
    """The start's outcome in a few words."""
    outcome, time = Outcome(visit.fate.outcome.item()), float(visit.run.hitting_time)
    name = outcome.name.capitalize()
    if outcome == Outcome.SOLVED and math.isfinite(time):
        return f"{name}: hitting time {time:.3g}"
    return f"{name}: loss {visit.fate.loss.item():.4g} at t = {visit.fate.t.item():.2g}"


def _loss(visit: Visit, ax: Axes) -> None:
    loss_curve(visit.run, ax)
    if target := visit.fate.settings["target_loss"]:
        ax.axhline(target, color="grey", ls=":", lw=1)
    ax.set_title(verdict(visit))
    ax.xaxis.labelpad = 0


def _path(visit: Visit, ax: Axes) -> None:
    """The plane of z and h or, for a run that has none, the weights."""
    xi = visit.nearest
    if xi is None or not np.isfinite(np.asarray(xi.z)).any():
        weight_curves(visit.run, ax)
        if ax.get_legend() is not None:
            ax.legend(loc="upper center", fontsize=7, ncols=4, frameon=False, columnspacing=1)
            low, high = ax.get_ylim()
            ax.set_ylim(top=high + 0.35 * (high - low))
        reason = "it needs two plain erf units" if xi is None else "w is 0 all the way"
        ax.set_title(f"No (z, h) plane: {reason}")
        return
    h_z_path(visit.run, ax, pair=xi.pair, singularity=xi.singularity)
    path = np.asarray(ax.lines[0].get_xydata())
    ax.set_title(f"Nearest singularity: {xi.singularity.name.lower()}, units {xi.pair}")
    for elimination in (-1, 1):
        ax.axvline(elimination, color="grey", ls=":", lw=1)
    # z passes through infinity where w changes sign, and h falls by many decades on a plateau.
    z, h = path[np.isfinite(path[:, 0])].T
    reach = max(_LARGEST_LINEAR_Z, 2 * np.abs(z[[0, -1]]).max())
    if min(reach, np.abs(z).max()) > _LARGEST_LINEAR_Z:
        ax.set_xscale("symlog", linthresh=1, linscale=2)
        ax.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
    if h.max() > _WIDEST_LINEAR_H * h.min() > 0:
        ax.set_yscale("log")
    ax.autoscale_view()
    ax.set_xlim(*np.clip(ax.get_xlim(), -reach, reach))
