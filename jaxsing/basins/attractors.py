"""The table of a sweep's distinct limits."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, dataset, table
from jaxsing.singular.labels import Outcome


@dataclasses.dataclass(frozen=True, repr=False)
class Attractors:
    """The limits that a sweep found. Row a describes the starts with `basins.attractor == a`.

    Attributes:
        outcome: `SOLVED`, `MINIMUM` or `CHANNEL`.
        family: Attractors of one family are copies of each other, with units swapped or flipped.
        loss: The loss at the limit.
        inner: The inner weights at the limit. A solution's spare units are zero here. Any bias
            is the last column. A ReLU unit's are scaled to length 1.
        sign: The signs of the output weights, which may be infinite or not unique. Of several
            outputs, the sign of a fixed mixture.
        teacher: Whose limit it is, as an index into the flattened batch of teachers. For one, 0.
    """

    outcome: Int[np.ndarray, " a"]
    family: Int[np.ndarray, " a"]
    loss: Float[np.ndarray, " a"]
    inner: Float[np.ndarray, "a k n"]
    sign: Int[np.ndarray, "a k"]
    teacher: Int[np.ndarray, " a"]

    @classmethod
    def none(cls, units: int, inputs: int) -> "Attractors":
        """A table with no rows."""
        codes, weights = np.zeros(0, int), np.zeros((0, units, inputs))
        return cls(codes, codes, np.zeros(0), weights, np.zeros((0, units), int), codes)

    def plot(self) -> Figure:
        """Draw the loss and the inner weights of each limit."""
        from jaxsing.plot.limits import attractors_figure

        return attractors_figure(self)

    def to_xarray(self) -> Dataset:
        """Each attribute along `attractor`."""
        return dataset(along("attractor", **vars(self)), {"attractor": np.arange(len(self))})

    def to_pandas(self) -> DataFrame:
        """A row for each limit. `Basins.attractor_table` adds its share and its spectrum."""
        names = ["outcome", "family", "teacher", "loss", "inner", "sign"]
        return table(self.to_xarray(), ["attractor"], names)

    def __len__(self) -> int:
        return len(self.outcome)

    def __repr__(self) -> str:
        facts = []
        for code in np.unique(self.outcome):
            own = self.outcome == code
            families = len(np.unique(self.family[own]))
            losses = dict.fromkeys(f"{end(self.loss[own]):.4g}" for end in (np.min, np.max))
            facts.append(
                f"{own.sum():,} {Outcome(code).name} in {families:,} "
                + ("family" if families == 1 else "families")
                + ("" if code == Outcome.SOLVED else f", loss {' to '.join(losses)}")
            )
        return f"Attractors({'; '.join(facts) or 'none'})"
