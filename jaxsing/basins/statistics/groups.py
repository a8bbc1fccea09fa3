"""Sort the starts of a sweep into the groups that are the rows of a table."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxsing.basins.blocks import Block
from jaxsing.basins.statistics.design import repeating_axes, teacher_axes
from jaxsing.singular.labels import Outcome

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]

    from jaxsing.basins.result import Basins

Along = str | Sequence[str] | None

_KINDS = ("outcome", "attractor", "family")


class Labels:
    """A number for each start's outcome, attractor or family, or with `by=None` a 0 for all.

    Attractors or families come first. A start with none has `limits` plus its outcome.
    """

    def __init__(self, basins: "Basins", by: str | None) -> None:
        if by is not None and by not in _KINDS:
            raise ValueError(f"by must be one of {list(_KINDS)}, got {by!r:.80}")
        self.basins, self.by, attractors = basins, by, basins.attractors
        self._of_attractor = attractors.family if by == "family" else np.arange(len(attractors))
        # The first attractor with each label.
        self.heads = np.unique(self._of_attractor, return_index=True)[1]
        self.by_limit = by in ("attractor", "family")
        self.limits = len(self.heads) if self.by_limit else 0
        self.count = 1 if by is None else self.limits + len(Outcome)
        self._of_attractor = np.append(self._of_attractor, -1).astype(np.int64)

    def __getitem__(self, region: tuple[slice, ...]) -> Int[np.ndarray, "*region"]:
        if self.by is None:
            return np.zeros([part.stop - part.start for part in region], np.int64)
        outcome = np.asarray(self.basins.arrays["outcome"][region], np.int64)
        if not self.by_limit:
            return outcome
        limit = self._of_attractor[self.basins.arrays["attractor"][region]]
        return np.where(limit < 0, self.limits + outcome, limit)

    def outcomes(self, labels: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
        """The outcome that each label stands for."""
        of_limits = self.basins.attractors.outcome[self.heads[: self.limits]]
        return np.append(of_limits, list(Outcome))[labels]

    def columns(self, labels: Int[np.ndarray, " rows"]) -> dict[str, np.ndarray]:
        """What each label stands for, with −1 for no attractor or family."""
        if self.by is None:
            return {}
        numbers = {}
        if self.by_limit:
            number = np.where(labels < self.limits, labels, -1)
            numbers[self.by] = number
            if self.by == "attractor":
                numbers["family"] = np.append(self.basins.attractors.family, -1)[number]
        return numbers | {"outcome": names_of(Outcome, self.outcomes(labels))}


class Groups:
    """The starts that share a label and a place along some axes. Empty groups are left out.

    An attractor belongs to one teacher, so its groups are always kept apart by teacher.

    Attributes:
        keys: For each group, in ascending order, its place times `labels.count` plus its label.
        counts: The number of starts in each.
        starts: The number of starts at each place.
    """

    def __init__(self, basins: "Basins", by: str | None, along: Along = None) -> None:
        self.basins, self.labels = basins, Labels(basins, by)
        own = teacher_axes(basins.teacher_shape, basins.shape) if self.labels.by_limit else []
        self.axes = list(dict.fromkeys(axis_numbers(basins, along) + own))
        self.shape = tuple(basins.shape[axis] for axis in self.axes)
        self.starts = basins.size // math.prod(self.shape)
        self.keys, self.counts = _tally(self._keys(block) for block, _ in basins.blocks())

    @functools.cached_property
    def repeats(self) -> int:
        """How often one start occurs at each place."""
        pooled = set(repeating_axes(self.basins.starts)) - set(self.axes)
        return math.prod(self.basins.shape[axis] for axis in pooled)

    def __len__(self) -> int:
        return len(self.keys)

    def read(self, *names: str) -> Iterator[tuple[Block, np.ndarray, list[np.ndarray]]]:
        """Each block, the group of each of its starts, and these arrays, flattened."""
        for block, arrays in self.basins.blocks(*names):
            yield block, self.keys.searchsorted(self._keys(block)), [a.ravel() for a in arrays]

    def table(self, keys: Int[np.ndarray, " rows"], columns: dict[str, Any]) -> "DataFrame":
        """These columns, after those that say which group each row is."""
        import pandas as pd  # It takes a third of a second to load.

        place, label = np.divmod(keys, self.labels.count)
        columns, places = self.labels.columns(label) | columns, {}
        indices = np.unravel_index(place, self.shape) if self.axes else ()
        for axis, index in zip(self.axes, indices, strict=True):
            name, values = self.basins.axes[axis]
            places[f"{name}_axis" if name in columns else name] = np.asarray(values)[index]
        return pd.DataFrame(places | columns)

    def _keys(self, block: Block) -> Int[np.ndarray, " starts"]:
        place: Any = 0
        for axis, length in zip(self.axes, self.shape, strict=True):
            place = place * length + block.mesh[axis]
        return np.ravel(place * self.labels.count + self.labels[block.region])


def axis_numbers(basins: "Basins", along: Along) -> list[int]:
    """The batch axes with these names."""
    if along is None:
        return []
    wanted = list(along) if isinstance(along, list | tuple) else [along]
    names = [axis.name for axis in basins.axes]
    for name in wanted:
        if not isinstance(name, str) or name not in names:
            raise ValueError(f"along must name batch axes, which are {names}, got {name!r:.80}")
    return [names.index(str(name)) for name in wanted]


def names_of(kind: Any, codes: Int[np.ndarray, " rows"]) -> np.ndarray:
    """The names of these members of an enumeration."""
    return np.array([member.name for member in kind], object)[codes]


def _tally(parts: Iterator[np.ndarray]) -> tuple[Int[np.ndarray, " a"], Int[np.ndarray, " a"]]:
    """The distinct numbers in all parts, and how often each occurs."""

    def merged() -> tuple[np.ndarray, np.ndarray]:
        keys, counts = map(np.concatenate, zip(*tallies, strict=True))
        distinct, which = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(which, counts).astype(np.int64)

    tallies: list[Any] = []
    waiting = 0
    for part in parts:
        tallies.append(np.unique(part, return_counts=True))
        waiting += len(tallies[-1][0])
        # Merging only when as much again has come keeps the time linear.
        if waiting > 2 * len(tallies[0][0]):
            tallies[:] = [merged()]
            waiting = len(tallies[0][0])
    return merged()
