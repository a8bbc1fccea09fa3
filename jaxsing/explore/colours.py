"""Let an attractor keep its colour from one map to the next."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxsing.basins.attractors import Attractors

_ENTRY = re.compile(r"(?P<number>\d+): (?P<outcome>\w+)(?P<units>, J = \(.*?\))?")


class Colours:
    """A map's colours follow its attractors' numbers, and those shift whenever one comes or goes.

    So a solution is known here by the teacher's units that it copies, and any other limit by the
    signs of its output weights.
    """

    def __init__(self) -> None:
        self._known: dict[tuple, tuple] = {}

    def steady(self, ax: Axes, legend: list[Patch], attractors: Attractors) -> None:
        """Recolour what `attractor_map` drew. Each colour stays with its outcome."""
        entries: dict[tuple, Patch] = {}
        for patch in legend:
            found = _ENTRY.match(label := str(patch.get_label()))
            key: tuple = (re.split(r"\W", label)[0],)
            if found:
                signs = attractors.sign[int(found["number"])].tobytes()
                key = (found["outcome"], found["units"] or signs)
            while key in entries:
                key += ("another",)
            entries[key] = patch
        drawn = {key: tuple(patch.get_facecolor()[:3]) for key, patch in entries.items()}
        for key in [key for key in entries if key not in self._known]:
            shown = {self._known.get(other) for other in entries}
            free = [c for other, c in drawn.items() if other[0] == key[0] and c not in shown]
            # Best of all is a colour that no absent attractor will want back.
            colour = min(free, key=list(self._known.values()).count)
            self._known = {k: c for k, c in self._known.items() if c != colour} | {key: colour}

        mesh = ax.collections[0]
        before = np.asarray(mesh.get_array())
        after = before.copy()
        for key, patch in entries.items():
            after[(before == drawn[key]).all(-1)] = self._known[key]
            patch.set_color(self._known[key])
        mesh.set_array(after)
