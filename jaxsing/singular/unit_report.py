"""The result of `diagnose`."""

import dataclasses
import textwrap
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, batch_dims, dataset, table
from jaxsing.singular.labels import Singularity

_MOST_LINES = 16  # Of a batch's table.
_MOST_UNITS = 32  # In the table of one network.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class UnitReport:
    """A verdict on each hidden unit. It prints as a table, and indexing picks from a batch.

    Attributes:
        singularity: `ELIMINATION` if the unit is dead, `OVERLAP` or `OPPOSITE` if it has merged
            with `nearest`, and otherwise `NONE`.
        cancelling: Whether other units undo nine tenths of its part of the output.
        constant: Whether it is dead because it hardly varies, and not for lack of output weight.
        share: The standard deviation of its part over that of the output, on the output where
            this is largest. It is NaN for a network that is not finite on the inputs.
        nearest: The live unit that is most like it, counted from 1. It is 0 if there is none,
            or if the unit is itself dead.
        gap: √(2 − 2|ρ|), where ρ is its correlation with that unit, or `inf` if there is none.
    """

    singularity: Int[np.ndarray, "*batch k"]
    cancelling: Bool[np.ndarray, "*batch k"]
    constant: Bool[np.ndarray, "*batch k"]
    share: Float[np.ndarray, "*batch k"]
    nearest: Int[np.ndarray, "*batch k"]
    gap: Float[np.ndarray, "*batch k"]

    @property
    def merged(self) -> Bool[np.ndarray, "*batch k"]:
        """Whether each unit computes what another does, up to a factor and a constant."""
        return np.isin(self.singularity, [Singularity.OVERLAP, Singularity.OPPOSITE])

    @property
    def dead(self) -> Bool[np.ndarray, "*batch k"]:
        """Whether each unit adds next to nothing but a constant."""
        return self.singularity == Singularity.ELIMINATION

    def __getitem__(self, index: Any) -> "UnitReport":
        if self.share.ndim == 1:
            raise TypeError("only the report of a batch can be indexed")
        index = (*(index if isinstance(index, tuple) else (index,)), slice(None))
        return UnitReport(**{name: array[index] for name, array in vars(self).items()})

    def plot(self) -> Figure:
        """Draw each unit's share and verdict or, for a batch, the verdicts along it."""
        from jaxsing.plot.checks import units_figure

        return units_figure(self)

    def to_xarray(self) -> Dataset:
        """Each attribute along `unit`, which is counted from 1 as in `nearest`."""
        dims = (*batch_dims("network", self.share.shape[:-1]), "unit")
        return dataset(along(*dims, **vars(self)), {"unit": np.arange(self.share.shape[-1]) + 1})

    def to_pandas(self) -> DataFrame:
        """A row for each unit of each network."""
        data = self.to_xarray()
        return table(data, data["share"].dims, list(vars(self)))

    def __repr__(self) -> str:
        return "\n".join(self._unit_lines() if self.share.ndim == 1 else self._batch_lines())

    def _summary(self) -> str:
        if np.isnan(self.share).any():
            return "The network is not finite on these inputs"
        faults = {"Merged": self.merged, "Cancelling": self.cancelling, "Dead": self.dead}
        found = [f"{name}: {_numbers(mask)}." for name, mask in faults.items() if mask.any()]
        return " ".join(found) or "No unit has merged, cancels or is dead."

    def _unit_lines(self) -> list[str]:
        if np.isnan(self.share).any():
            return [self._summary()]
        lines = [self._summary(), f"Unit  {'Share':>8}  Nearest  {'Gap':>7}  Verdict"]
        for unit, share in enumerate(self.share[:_MOST_UNITS]):
            nearest = self.nearest[unit]
            near = f"{nearest:7}  {self.gap[unit]:7.2g}" if nearest else ""
            lines.append(f"{unit + 1:4}  {share:8.3g}  {near:16}  {self._verdict(unit)}".rstrip())
        hidden = len(self.share) - _MOST_UNITS
        return lines + [f"    ... {hidden:,} more, which to_pandas() has"] * (hidden > 0)

    def _verdict(self, unit: int) -> str:
        label = Singularity(self.singularity[unit])
        if label == Singularity.ELIMINATION:
            return f"{label.name}: {'constant' if self.constant[unit] else 'no output weight'}"
        words = [f"{label.name} with {self.nearest[unit]}"] if label else []
        return ", ".join(words + ["cancelling"] * int(self.cancelling[unit]))

    def _batch_lines(self) -> list[str]:
        """A line for each network whose verdict differs from that of the one before it."""
        *shape, units = self.share.shape
        masks = [self.merged, self.cancelling, self.dead, np.isnan(self.share)]
        flat = np.stack(masks, axis=-1).reshape(-1, len(masks) * units)
        changes = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(1)][: len(flat)])
        hidden = max(len(changes) - _MOST_LINES, 0)
        lines = []
        for change in np.delete(changes, np.s_[_MOST_LINES // 2 : _MOST_LINES // 2 + hidden]):
            index = [int(entry) for entry in np.unravel_index(change, shape)]
            lines.append(f"{index!s:>{3 + 4 * len(shape)}}  {self[tuple(index)]._summary()}")
        if hidden:
            lines.insert(_MOST_LINES // 2, f"    ... {hidden:,} more")
        return [f"{len(flat):,} networks, at each index where the verdict changes", *lines]


def _numbers(mask: np.ndarray) -> str:
    """Units counted from 1, with runs shortened: 1, 2, 5-9."""
    numbers = np.flatnonzero(mask) + 1
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    listed = ", ".join(
        f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs
    )
    return textwrap.shorten(listed, 60, placeholder=f" ... ({len(numbers):,} in all)")
