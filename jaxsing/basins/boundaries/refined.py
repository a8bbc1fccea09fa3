"""The result of `refine`."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis, corners_of
from jaxsing.basins.blocks import Shape
from jaxsing.basins.result import Basins, result_layout
from jaxsing.basins.statistics.intervals import share_interval
from jaxsing.basins.variables import attractor_variables, sweep_variables
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    attributes_of,
    dataset,
    named_layers,
    table,
)

_CONFIDENCE = 0.95


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class RefinedMap:
    """Where the starts of a map end. Only the pixels marked in `computed` were run.

    Attributes:
        outcome: Codes of `Outcome`.
        attractor: The row of `attractors` that is each pixel's limit, or −1 if none is known.
        computed: True where the start was run, and False where the pixel was filled in.
        attractors: The distinct limits, and which are symmetric copies of each other.
        audited: How many random pixels were checked at the end.
        audit_errors: How many of those were wrong. The map was then mended around them.
        axes: The name and the values of each axis.
        starts: The networks at t = 0.
        teacher: The network that they learned, or `(x, y)`.
        covariance: Of the inputs, if one was given.
        rate: The rates `(inner, outer)`.
        settings: The other settings, with the defaults filled in.
    """

    outcome: Int[np.ndarray, "*map"]
    attractor: Int[np.ndarray, "*map"]
    computed: Bool[np.ndarray, "*map"]
    attractors: Attractors
    audited: int
    audit_errors: int
    axes: list[Axis]
    starts: MLP
    teacher: Any
    covariance: Any
    rate: tuple[float, float]
    settings: dict[str, Any]

    @property
    def shape(self) -> Shape:
        """The pixels along each axis."""
        return self.outcome.shape

    @property
    def trajectories(self) -> int:
        """How many starts were run, the audit's included."""
        return int(np.count_nonzero(self.computed))

    @property
    def error_bound(self) -> float:
        """With 95% confidence, at most this share of the pixels differs from a full sweep."""
        filled = 1 - self.trajectories / self.outcome.size
        # One side of Clopper and Pearson's interval. Mending can only have made it looser.
        counts = np.array([self.audit_errors]), np.array([self.audited])
        return min(float(share_interval(*counts, 1, 2 * _CONFIDENCE - 1)[1][0]), filled)

    def labelled(self) -> Basins:
        """The map as a sweep that has only `outcome` and `attractor`."""
        labels = {"outcome": self.outcome, "attractor": self.attractor}
        context = (self.attractors, self.starts, self.teacher, self.settings)
        return Basins(labels, *context, dict(self.axes), covariance=self.covariance)

    def plot(self, *, marks: dict[str, MLP] | None = None) -> Figure:
        """Draw the attractors beside the pixels that were computed.

        `marks` names students to mark on the map. If it is no plane, the shares are drawn.
        """
        from jaxsing.plot.boundaries import refined_figure

        return refined_figure(self, marks=marks)

    def to_xarray(self) -> Dataset:
        """The map as a dataset, with the names that a sweep's has, and with `computed`.

        In place of the starts it has their corners: the first, and the last along each axis.
        """
        rates = np.array(self.rate[0]), np.array(self.rate[1])
        task, teacher = self.labelled().task
        named = sweep_variables(self.axes, self.starts, task, teacher, rates)
        rank = len(self.shape)
        corners = corners_of(self.starts)
        variables: dict[str, Any] = {
            "outcome": named["outcome"]._replace(values=self.outcome),
            "attractor": named["attractor"]._replace(values=self.attractor),
            "computed": (named["outcome"].dims, self.computed),
            **{
                name.replace("start", "corner"): (
                    ("corner", *named[name].dims[rank:]),
                    np.asarray(array),
                )
                for name, array in named_layers("start", corners).items()
            },
            **{
                n: v
                for n, v in named.items()
                if n not in result_layout(corners) and "start" not in n
            },
            **attractor_variables(self.attractors, self.starts),
        }
        audit = {"audited": self.audited, "audit_errors": self.audit_errors}
        return dataset(
            variables,
            {name: np.asarray(values) for name, values in self.axes},
            **attributes_of("refined", task, self.settings | audit),
        )

    def to_pandas(self) -> DataFrame:
        """A row for each pixel."""
        data = self.to_xarray()
        return table(data, data["outcome"].dims, ["outcome", "attractor", "computed"])

    def __repr__(self) -> str:
        return (
            f"RefinedMap(shape {self.shape}: {self.trajectories / self.outcome.size:.1%} computed "
            f"and the rest filled in, at most {100 * self.error_bound:.2g}% wrong with "
            f"{_CONFIDENCE:.0%} confidence; {len(self.attractors)} attractors)"
        )
