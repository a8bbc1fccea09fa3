"""Sort the starts of a sweep into the few classes that a legend can hold, and colour them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from matplotlib.colors import to_rgb

from jaxsing.basins.result import Basins
from jaxsing.singular.labels import Outcome

# Solutions are cool, limits with loss left over are warm, and starts with no limit are grey.
_SHADES = {
    Outcome.SOLVED: "#0072B2 #88CCEE #117733 #44AA99 #332288 #B8E0B0 #7A7FD4 #0B3C49",
    Outcome.MINIMUM: "#AA4499 #F3B6D8 #882255 #CC79A7 #5C1A66 #D9A0F0 #E0218A #7F5F7F",
    Outcome.CHANNEL: "#E69F00 #B2182B #F0E442 #D55E00 #7F3B08 #FDBF8F #999933 #F4777F",
    Outcome.PENDING: "#FFFFFF",
    Outcome.PLATEAU: "#555555",
    Outcome.MOVING: "#BBBBBB",
    Outcome.UNDECIDED: "#888888",
    Outcome.FAILED: "#000000",
}


class Classes(NamedTuple):
    """The entries of a legend, and the entry of each start."""

    of_start: Int[np.ndarray, "*batch"]
    labels: list[str]
    colours: Float[np.ndarray, "classes 3"]
    shares: Float[np.ndarray, " classes"]


def colour_classes(basins: Basins) -> Classes:
    """A class for each attractor. Where they outnumber the colours, the smallest share one."""
    attractors = basins.attractors
    sizes = np.bincount(basins.attractor[basins.attractor >= 0], minlength=len(attractors))
    of_start, colours = np.zeros(basins.outcome.shape, int), []
    labels: list[str] = []

    def add(members: np.ndarray, label: str, colour: str) -> None:
        of_start[members] = len(labels)
        labels.append(label)
        colours.append(to_rgb(colour))

    for outcome in basins.counts():
        shades, name = _SHADES[outcome].split(), outcome.name.lower()
        numbers = np.flatnonzero(attractors.outcome == outcome)
        unnumbered = ((basins.outcome == outcome) & (basins.attractor < 0)).any()
        room = len(shades) - int(len(numbers) > len(shades) or unnumbered)
        shown = np.sort(numbers[np.argsort(-sizes[numbers], kind="stable")[:room]])
        for number, shade in zip(shown, shades, strict=False):
            add(basins.attractor == number, f"{number}: {name}{_detail(basins, number)}", shade)
        rest = (basins.outcome == outcome) & ~np.isin(basins.attractor, shown)
        if rest.any():
            hidden = len(numbers) - len(shown)
            more = f", {hidden:,} other attractors" if hidden else ""
            add(rest, name + more, shades[-1])
    shares = np.bincount(of_start.ravel(), minlength=len(labels)) / of_start.size
    return Classes(of_start, labels, np.array(colours), shares)


def _detail(basins: Basins, number: int) -> str:
    """For a small solution, the teacher's unit that each unit copies. Otherwise the loss."""
    attractors = basins.attractors
    if attractors.outcome[number] != Outcome.SOLVED:
        return f", loss {attractors.loss[number]:.4g}"
    if basins.final.units > 4:
        return ""
    names = {
        tuple(sign * unit): f"{prefix}t{index}"
        for index, unit in enumerate(np.asarray(basins.teacher.inner), 1)
        for sign, prefix in [(1, ""), (-1, "−")]
    }
    units = (names.get(tuple(unit), "spare") for unit in attractors.inner[number])
    return f", J = ({', '.join(units)})"
