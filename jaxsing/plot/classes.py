"""Sort the starts of a sweep into the few classes that a legend can hold, and colour them."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from matplotlib.colors import to_rgb

from jaxsing.basins.result import Basins
from jaxsing.basins.statistics.design import teacher_axes
from jaxsing.basins.statistics.groups import Groups, Labels
from jaxsing.network.order import host_rows
from jaxsing.plot.style import ATTRACTOR_COLOURS
from jaxsing.singular.labels import Outcome
from jaxsing.singular.setting import teacher_in_view


class Classes(NamedTuple):
    """The entries of a legend, and the entry of each of the `source`'s labels."""

    source: Labels
    of_label: Int[np.ndarray, " labels"]
    labels: list[str]
    colours: Float[np.ndarray, "classes 3"]
    shares: Float[np.ndarray, " classes"]
    identities: list[tuple]  # The outcome, and what tells its attractor apart under any teacher.


def colour_classes(basins: Basins) -> Classes:
    """A class for each attractor. Where they outnumber the colours, the smallest share one.

    Teachers have no attractors in common, so a batch of them gets a class for each outcome.
    """
    groups = Groups(
        basins, "outcome" if teacher_axes(basins.teacher_shape, basins.shape) else "attractor"
    )
    source = groups.labels
    sizes, of_label = np.zeros((2, source.count), int)
    sizes[groups.keys] = groups.counts
    outcomes, colours = source.outcomes(np.arange(source.count)), []
    labels: list[str] = []
    identities: list[tuple] = []

    def add(members: Any, label: str, colour: str, *identity: Any) -> None:
        identities.append(identity)
        of_label[members] = len(labels)
        labels.append(label)
        colours.append(to_rgb(colour))

    for outcome in map(Outcome, np.unique(outcomes[groups.keys])):
        shades, name = ATTRACTOR_COLOURS[outcome], outcome.name.lower()
        numbers = np.flatnonzero(outcomes[: source.limits] == outcome)
        unnumbered = source.limits + outcome
        room = len(shades) - int(len(numbers) > len(shades) or sizes[unnumbered] > 0)
        shown = np.sort(numbers[np.argsort(-sizes[numbers], kind="stable")[:room]])
        for number, shade in zip(shown, shades, strict=False):
            detail, signs = _detail(basins, number), basins.attractors.sign[number].tobytes()
            mark = detail if outcome == Outcome.SOLVED and detail else signs
            add(number, f"{number}: {name}{detail}", shade, outcome, mark)
        hidden = np.setdiff1d(numbers, shown)
        if len(hidden) or sizes[unnumbered]:
            more = f", {len(hidden):,} other attractors" if len(hidden) else ""
            add(
                np.append(hidden, unnumbered), name + more, shades[-1 if len(shown) else 0], outcome
            )
    shares = np.bincount(of_label, sizes) / basins.size
    return Classes(source, of_label, labels, np.array(colours), shares, identities)


def _detail(basins: Basins, number: int) -> str:
    """For a small solution, the teacher's unit that each unit copies. Otherwise the loss."""
    attractors = basins.attractors
    if attractors.outcome[number] != Outcome.SOLVED:
        return f", loss {attractors.loss[number]:.4g}"
    if basins.starts.units > 4 or isinstance(basins.teacher, tuple):
        return ""
    task, teacher = basins.task[0], host_rows(basins.task[1])
    teacher = np.asarray(teacher_in_view(task, teacher.reshape(teacher.shape[-2:])))[:, :-1]
    spread = task.spread()
    teacher = teacher if spread is None else teacher / np.asarray(spread)
    names = {
        f"{prefix}t{index}": sign * unit
        for sign, prefix in [(1, ""), (-1, "−")]
        for index, unit in enumerate(teacher, 1)
    }
    units = (
        next(
            (
                name
                for name, own in names.items()
                if unit.any() and np.abs(unit - own).max() < 1e-9 * np.abs(own).max()
            ),
            "spare",
        )
        for unit in attractors.inner[number]
    )
    return f", J = ({', '.join(units)})"
