"""The result of `sweep`."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsing.basins.attractors import Attractors
from jaxsing.network.mlp import MLP
from jaxsing.singular.labels import Outcome

# The results that are one number for each start, with their types.
PER_START: dict[str, Any] = {
    "t": np.float64,
    "loss": np.float64,
    "outcome": np.int8,
    "singularity": np.int8,
    "attractor": np.int32,
    "hitting_time": np.float64,
    "steps": np.int64,
}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Basins:
    """Where each start ended. Results are NumPy arrays with the leading axes of the starts.

    Attributes:
        t: When each start stopped.
        final: The networks at that time.
        loss: Their loss.
        outcome: Codes of `Outcome`.
        singularity: Codes of `Singularity`.
        attractor: The row of `attractors` that is each start's limit, or −1 if none is known.
        hitting_time: When the loss first fell below `target_loss`, and `inf` if it did not.
        steps: The steps that each start took, rejected ones included.
        attractors: The distinct limits, and which are symmetric copies of each other.
        starts: The networks at t = 0.
        teacher: The network that they learned.
        rate: The rates `(inner, outer)`, which broadcast against the starts.
        settings: The other settings of `sweep`, with the defaults filled in.
    """

    t: Float[np.ndarray, "*batch"]
    final: MLP
    loss: Float[np.ndarray, "*batch"]
    outcome: Int[np.ndarray, "*batch"]
    singularity: Int[np.ndarray, "*batch"]
    attractor: Int[np.ndarray, "*batch"]
    hitting_time: Float[np.ndarray, "*batch"]
    steps: Int[np.ndarray, "*batch"]
    attractors: Attractors
    starts: MLP
    teacher: MLP
    rate: tuple[np.ndarray, np.ndarray]
    settings: dict[str, Any]

    def counts(self) -> dict[Outcome, int]:
        """How many starts had each outcome that occurred."""
        counts = {outcome: np.count_nonzero(self.outcome == outcome) for outcome in Outcome}
        return {outcome: int(count) for outcome, count in counts.items() if count}

    def shares(self) -> dict[Outcome, float]:
        """The share of the starts that had each outcome that occurred."""
        return {outcome: count / self.outcome.size for outcome, count in self.counts().items()}

    def plot(self, **options: Any) -> Any:
        """Draw the attractors beside the hitting times, and return the matplotlib figure.

        `options` are those of `jaxsing.plot.basins.basins_figure`.
        """
        from jaxsing.plot.basins import basins_figure

        return basins_figure(self, **options)

    def __repr__(self) -> str:
        shares = ", ".join(
            f"{share:.1%} {outcome.name}" for outcome, share in self.shares().items()
        )
        return f"Basins(shape {self.outcome.shape}: {shares}; {len(self.attractors)} attractors)"
