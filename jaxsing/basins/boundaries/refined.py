"""The result of `refine`."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Shape
from jaxsing.network.mlp import MLP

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
        teacher: The network that they learned.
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
    teacher: MLP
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
        from scipy.special import betaincinv

        filled, right = 1 - self.trajectories / self.outcome.size, self.audited - self.audit_errors
        # Clopper and Pearson's bound, which mending can only have made looser.
        bound = betaincinv(self.audit_errors + 1, right, _CONFIDENCE) if right else 1.0
        return min(float(bound), filled)

    def plot(self, **options: Any) -> Any:
        """Draw the attractors beside the pixels that were computed, and return the figure.

        `options` are those of `jaxsing.plot.boundaries.refined_figure`.
        """
        from jaxsing.plot.boundaries import refined_figure

        return refined_figure(self, **options)

    def __repr__(self) -> str:
        return (
            f"RefinedMap(shape {self.shape}: {self.trajectories / self.outcome.size:.1%} computed "
            f"and the rest filled in, at most {100 * self.error_bound:.2g}% wrong with "
            f"{_CONFIDENCE:.0%} confidence; {len(self.attractors)} attractors)"
        )
