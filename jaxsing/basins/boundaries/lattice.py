"""Label the pixels of a map while asking for the labels of as few as possible.

A coarse lattice is computed in full. Each finer one first copies its labels from the last, and
then computes pixels until no copied one lies beside a different label.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Int

from jaxsing.basins.blocks import Index, Shape

Pixels = Int[np.ndarray, " pixels"]  # Places in the flattened lattice.

_MOST_NEIGHBOURS = 2**20  # Coordinates that are listed at once.
# A boundary that leaves its cells is followed step by step, and each step waits for a sweep. So
# a step looks further ahead, at up to this share of the lattice, and for at most so many pixels.
_SHARE_AHEAD, _MOST_AHEAD = 2**-10, 2**13


class Lattice:
    """Some rows, columns and so on of a map, with a label where they cross.

    Attributes:
        lines: The chosen positions along each axis of the map.
        labels: Computed, or else copied from a pixel nearby.
        computed: Which labels came from `label_at`.
    """

    def __init__(
        self,
        shape: Shape,
        spacing: Sequence[int],
        label_at: Callable[[Index], np.ndarray],
        most_at_once: int = 2**20,
    ) -> None:
        self.lines = [
            np.linspace(0, length - 1, math.ceil((length - 1) / step) + 1).round().astype(int)
            for length, step in zip(shape, spacing, strict=True)
        ]
        self._shape, self._label_at, self._most_at_once = shape, label_at, most_at_once
        self.labels = np.zeros([len(line) for line in self.lines], np.int32)
        self.computed = np.zeros(self.labels.shape, bool)
        self._compute(np.arange(self.labels.size))

    def complete(self) -> None:
        """Halve the spacing until the lattice is the whole map."""
        while self.labels.shape != self._shape:
            self._subdivide()
            self._follow(self._compute(np.flatnonzero(self._on_edge() & ~self.computed)))

    def audit(self, count: int, generator: np.random.Generator) -> int:
        """Count the wrong labels among so many random pixels, and mend the map around them."""
        pixels = np.sort(generator.choice(self.labels.size, count, replace=False))
        wrong = self._compute(pixels[~self.computed.flat[pixels]])
        self._follow(wrong)
        return len(wrong)

    def _compute(self, pixels: Pixels) -> Pixels:
        """Replace their labels with the true ones, and return those that changed."""
        changed = [pixels[:0]]
        for first in range(0, len(pixels), self._most_at_once):
            part = pixels[first : first + self._most_at_once]
            places = np.unravel_index(part, self.labels.shape)
            found = self._label_at(tuple(map(np.take, self.lines, places)))
            changed.append(part[found != self.labels[places]])
            self.labels[places], self.computed[places] = found, True
        return np.concatenate(changed)

    def _subdivide(self) -> None:
        for axis, old in enumerate(self.lines):
            self.lines[axis] = new = np.union1d(old, (old[:-1] + old[1:]) // 2)
            source = np.searchsorted(old, new, side="right") - 1
            self.labels = self.labels.take(source, axis)
            self.computed = self.computed.take(source, axis)
            self.computed.swapaxes(0, axis)[old[source] != new] = False

    def _on_edge(self) -> Bool[np.ndarray, "*lattice"]:
        edge = np.zeros(self.labels.shape, bool)
        for axis in range(edge.ndim):
            labels, marks = self.labels.swapaxes(0, axis), edge.swapaxes(0, axis)
            differs = labels[1:] != labels[:-1]
            marks[1:] |= differs
            marks[:-1] |= differs
        return edge

    def _follow(self, changed: Pixels) -> None:
        """Compute the copied pixels that these contradict, and so on, until none changes."""
        ahead, radius = min(_SHARE_AHEAD * self.labels.size, _MOST_AHEAD), 0
        axes = max(1, sum(length > 1 for length in self.labels.shape))
        while len(changed):
            widest = int((ahead / len(changed)) ** (1 / axes) / 2)
            radius = max(1, min(2 * radius, widest))
            changed = self._compute(self._contradicted(changed, radius))

    def _contradicted(self, pixels: Pixels, radius: int) -> Pixels:
        """The copied pixels within `radius` of one of these that has another label."""
        shape, labels, found = self.labels.shape, self.labels.ravel(), []
        reach = [min(radius, length - 1) for length in shape]
        offsets = np.indices([2 * far + 1 for far in reach]).reshape(len(shape), 1, -1)
        offsets -= np.reshape(reach, (-1, 1, 1))
        for part in np.array_split(pixels, 1 + len(pixels) * offsets.size // _MOST_NEIGHBOURS):
            places = np.array(np.unravel_index(part, shape))[..., None] + offsets
            near = np.ravel_multi_index(tuple(places), shape, mode="clip")
            found.append(near[(labels[near] != labels[part, None]) & ~self.computed.ravel()[near]])
        return np.unique(np.concatenate(found))
