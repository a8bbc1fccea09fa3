"""Let an attractor keep its colour from one map to the next."""

import numpy as np

from jaxsing.plot.classes import Classes


class Colours:
    """A map's colours follow its attractors' numbers, and those shift whenever one comes or goes.

    So a solution is known here by the teacher's units that it copies, and any other limit by the
    signs of its output weights.
    """

    def __init__(self) -> None:
        self._known: dict[tuple, tuple] = {}

    def steady(self, classes: Classes) -> Classes:
        """The classes in the colours that they had before. Each colour stays with its outcome."""
        drawn: dict[tuple, tuple] = {}
        for key, shade in zip(classes.identities, classes.colours, strict=True):
            while key in drawn:
                key += ("another",)
            drawn[key] = tuple(shade)
        for key in [key for key in drawn if key not in self._known]:
            shown = {self._known.get(other) for other in drawn}
            free = [c for other, c in drawn.items() if other[0] == key[0] and c not in shown]
            # Best of all is a colour that no absent attractor will want back.
            colour = min(free, key=list(self._known.values()).count)
            self._known = {k: c for k, c in self._known.items() if c != colour} | {key: colour}
        return classes._replace(colours=np.array([self._known[key] for key in drawn]))
