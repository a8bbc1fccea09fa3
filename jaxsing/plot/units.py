"""A student's units as arrows in a plane, beside those of its teacher."""

from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.plot.canvas import whole_ticks
from jaxsing.plot.style import GUIDE, unit_colour

_SLIGHT = 0.05  # A direction in which the teacher is this much shorter is not blown up.


class UnitView:
    """Two panels: the inner weights Jᵢ in a plane, and the output weights wᵢ as bars.

    Args:
        plane, bars: The axes of each.
        students: The networks that may be shown, as a batch with one axis.
        teacher: A network, or anything else if there is none to draw.
        own_inputs: False if the networks were taken into their span.
    """

    def __init__(
        self, plane: Axes, bars: Axes, students: MLP, teacher: Any, *, own_inputs: bool = True
    ) -> None:
        networks = [students, teacher] if isinstance(teacher, MLP) else [students]
        (self._tips, *targets), labels = _in_plane(networks, own_inputs)
        self._outer, *goals = map(_output_weights, networks)
        numbers = np.arange(students.units) + 1
        colours = [unit_colour(unit) for unit in numbers.tolist()]
        if targets:
            _draw_teacher(plane, bars, targets[0], goals[0], Form.of(teacher).flips)

        reach = 1.12 * max(np.abs(tips).max() for tips in [self._tips, *targets]) or 1.0
        plane.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1, **labels)
        top = 1.12 * max(np.abs(outer).max() for outer in [self._outer, *goals]) or 1.0
        name = r"$\Vert w \Vert$" if Form.of(students).outputs > 1 else "$w$"
        bars.set(xlim=(0.4, len(numbers) + 0.6), ylim=(-top, top), xlabel="unit", ylabel=name)
        bars.axhline(0, color="black", lw=0.6)
        whole_ticks(bars.xaxis)

        self._trails = LineCollection([], colors=colours, linewidths=0.8, alpha=0.6)
        self._shafts = LineCollection([], colors=colours, linewidths=2, zorder=3)
        plane.add_collection(self._trails, autolim=False)
        plane.add_collection(self._shafts, autolim=False)
        sizes = np.linspace(8.5, 5, len(numbers)) ** 2  # Units that coincide show as rings.
        x, y = self._tips[0].T
        self._heads = plane.scatter(x, y, sizes, colours, zorder=4)
        self._bars = bars.bar(numbers, self._outer[0], color=colours)

    def show(self, index: int) -> list[Artist]:
        """Move to one of the students, with the trail that led there. Returns what moved."""
        tips = self._tips[index]
        self._trails.set_segments(list(self._tips[: index + 1].swapaxes(0, 1)))
        self._shafts.set_segments(list(np.stack([0 * tips, tips], axis=1)))
        self._heads.set_offsets(tips)
        for bar, height in zip(self._bars, self._outer[index], strict=True):
            bar.set_height(height)
        return [self._trails, self._shafts, self._heads, *self._bars]


def _draw_teacher(
    plane: Axes, bars: Axes, tips: np.ndarray, outer: np.ndarray, flips: bool
) -> None:
    """A unit that flips all its signs computes the same, so its mirror image is a target too."""
    for sign, face, dashes in [(1, GUIDE, "--"), (-1, "white", ":")][: 1 + flips]:
        spokes = np.stack([0 * tips, sign * tips], axis=1)
        plane.add_collection(LineCollection(list(spokes), colors=GUIDE, lw=0.8, ls=dashes))
        label = "teacher" if sign == 1 else "teacher, flipped"
        plane.plot(*(sign * tips).T, "*", ms=15, mec=GUIDE, mfc=face, label=label)
        for height in np.unique(sign * outer):
            bars.axhline(height, color=GUIDE, lw=0.8, ls=dashes)
    plane.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.98))


def _in_plane(networks: list[MLP], own_inputs: bool) -> tuple[list[np.ndarray], dict[str, str]]:
    """Each network's units as points, and the names of the plane's axes."""
    inner = [np.asarray(network.inner) for network in networks]
    if inner[0].shape[-1] == 1:
        has_bias = networks[0].inner_bias is not None
        heights = map(_biases if has_bias else _output_weights, networks)
        points = [np.stack([J[..., 0], up], -1) for J, up in zip(inner, heights, strict=True)]
        return points, {"xlabel": "$J$", "ylabel": "$b$" if has_bias else "$w$"}
    if inner[0].shape[-1] == 2 and own_inputs:
        return inner, {"xlabel": "$J$ on input 1", "ylabel": "$J$ on input 2"}
    view = _view(inner[0][-1], inner[1] if len(inner) > 1 else None)
    return [units @ view for units in inner], {"xlabel": "$J$, projected", "ylabel": ""}


def _view(student: np.ndarray, teacher: np.ndarray | None) -> Float[np.ndarray, "n 2"]:
    """The teacher's plane. If it has more directions, the map that fans its units out evenly.

    With fewer, or with no teacher, the last student's leading directions fill the plane.
    """
    if teacher is None:
        teacher = 0 * student
    if np.linalg.matrix_rank(teacher, rtol=_SLIGHT) > 2:
        angles = np.pi * np.arange(len(teacher)) / len(teacher)
        fan = np.linalg.norm(teacher, axis=1)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        return np.linalg.lstsq(teacher, fan, rcond=_SLIGHT)[0]
    scaled = [units / (np.abs(units).max() or 1.0) for units in (teacher, student)]
    return np.linalg.svd(np.r_[scaled[0], 1e-3 * scaled[1]], full_matrices=False)[2][:2].T


def _biases(network: MLP) -> np.ndarray:
    bias = network.inner_bias
    return np.zeros(network.inner.shape[:-1]) if bias is None else np.asarray(bias)


def _output_weights(network: MLP) -> Float[np.ndarray, "*batch k"]:
    """Each wᵢ, or its norm over several outputs."""
    outer = np.asarray(network.outer).reshape(*network.inner.shape[:-1], -1)
    return outer[..., 0] if outer.shape[-1] == 1 else np.linalg.norm(outer, axis=-1)
