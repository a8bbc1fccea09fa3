"""The result of `bisect`."""

import dataclasses
import enum

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.boundaries.saddle import Saddle
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    dataset,
    named_layers,
    table,
)


class Finding(enum.StrEnum):
    """What following a boundary led to. docs/boundaries.md gives each criterion."""

    SADDLE = "saddle"
    """A saddle with one unstable direction, whose branches go to the two sides."""
    UNVERIFIED = "unverified"
    """A saddle with more unstable directions, or whose branches go elsewhere."""
    DIVERGING = "diverging"
    """No saddle: the weights grew along the boundary, as they do toward a saddle at infinity."""
    UNDECIDED = "undecided"
    """No saddle within `max_rounds`."""
    LOST = "lost"
    """No saddle: the boundary could no longer be bracketed."""
    NO_ATTRACTOR = "no attractor"
    """The starts beyond the boundary reach no identified attractor, so it was not followed."""


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Boundary:
    """Where a segment leaves the basin of its first end, and where that boundary leads.

    Attributes:
        position: s, where the segment (1 − s)·first + s·second crosses the boundary.
        start: The network there.
        bracket: A batch of two networks, one on each side.
        sides: Their attractors, as rows of `attractors`, or −1.
        ends: The attractors of `first` and `second`.
        attractors: The limits that were seen on the way.
        status: What following the boundary led to. It equals a string, such as `"saddle"`.
        saddle: The saddle if `status` is `"saddle"` or `"unverified"`, and otherwise `None`.
        final: The last state to which the boundary was followed.
    """

    position: float
    start: MLP
    bracket: MLP
    sides: tuple[int, int]
    ends: tuple[int, int]
    attractors: Attractors
    status: Finding
    saddle: Saddle | None
    final: MLP

    @property
    def third_basin(self) -> bool:
        """Whether the far side is another basin than that of `second`, so that more lie beyond."""
        return self.sides[1] != self.ends[1]

    def plot(self) -> Figure:
        """Draw the crossing, the weights where the boundary leads, and any saddle's spectrum."""
        from jaxsing.plot.boundaries import boundary_figure

        return boundary_figure(self)

    def to_xarray(self) -> Dataset:
        """The crossing, the `start` and `final` weights, and any saddle's, with its `spectrum`."""
        weights = named_layers("start", self.start) | named_layers("final", self.final)
        variables = along(position=self.position, **weights)
        variables |= along("side", sides=self.sides, ends=self.ends)
        if (saddle := self.saddle) is not None:
            variables |= along(saddle_loss=saddle.loss, **named_layers("saddle", saddle.student))
            variables |= along("mode", spectrum=saddle.spectrum)
        return dataset(variables, status=self.status.value)

    def to_pandas(self) -> DataFrame:
        """One row, so that those of many boundaries can be stacked."""
        names, networks = ["position", "sides", "ends"], {"start": self.start, "final": self.final}
        if self.saddle is not None:
            names, networks = [*names, "saddle_loss"], networks | {"saddle": self.saddle.student}
        return table(self.to_xarray(), [], names, **networks).assign(status=self.status.value)

    def __repr__(self) -> str:
        third = f", with second in {self.ends[1]}" if self.third_basin else ""
        saddle = "" if self.saddle is None else f", {self.saddle}"
        return (
            f"Boundary(at {self.position:.8g}, between attractors {self.sides[0]} and "
            f"{self.sides[1]}{third}: status {self.status.value!r}{saddle})"
        )
