"""The result of `saad_solla`."""

import dataclasses
import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsing.dynamics.overlaps.parameters import OrderParameters
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, along, table


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class OnlineRun:
    """The solution of the Saad–Solla equations. Records are NaN after it has diverged or failed.

    Attributes:
        step: The numbers of samples at the records, as in `sgd`.
        t: η times `step`, as in `sgd`.
        loss: The loss, as in `jaxsing.loss`. It leaves out the noise.
        order: The order parameters, as a batch over the records.
        symmetric: Whether the start has an exact symmetry. The run then keeps it for ever.
        diverging: Whether at the end the η² term is driving a long unit longer, as a power of t.
        diverged_at: When a squared weight had grown a millionfold, or `inf`.
        failure: Why the integration stopped short, or `None`.
        settings: The settings of `saad_solla`, with the defaults filled in.
    """

    step: Int[np.ndarray, " points"]
    t: Float[np.ndarray, " points"]
    loss: Float[np.ndarray, " points"]
    order: OrderParameters
    symmetric: bool
    diverging: bool
    diverged_at: float
    failure: str | None
    settings: dict[str, Any]

    @property
    def alpha(self) -> Float[np.ndarray, " points"]:
        """The time of the papers, α = samples/n."""
        return self.step / self.order.inputs

    @property
    def final(self) -> OrderParameters:
        """The order parameters at the end, from which another run can start."""
        return self.order[-1]

    @property
    def diverged(self) -> bool:
        """Whether the run was stopped because its weights grew too large."""
        return math.isfinite(self.diverged_at)

    @property
    def summary(self) -> str:
        """How the run ended, in words."""
        if self.failure:
            return f"failed: {self.failure}"
        if self.diverged:
            return f"diverged at t = {self.diverged_at:.4g}"
        facts = [f"loss {self.loss[-1]:.4g} at t = {self.t[-1]:g}"]
        if self.diverging:
            facts.append(f"diverging, with Q up to {self.final.Q.max():.4g}")
        if self.symmetric:
            facts.append("keeps the symmetry of its start")
        return ", ".join(facts)

    def plot(self, runs: Training | None = None) -> Figure:
        """Draw the loss and the order parameters, under any `runs` of `sgd`."""
        from jaxsing.plot.overlaps import online_figure

        return online_figure(self, runs)

    def to_xarray(self) -> Dataset:
        """The loss and the order parameters along `t`."""
        data = self.order.to_xarray().rename(network="t").assign(along("t", loss=self.loss))
        times = along("t", t=self.t, step=self.step, alpha=self.alpha)
        return data.assign_coords(times).assign_attrs(summary=self.summary, **self.settings)

    def to_pandas(self) -> DataFrame:
        """A row for each record, with a column for each entry of Q, R and w, such as `R_2_1`."""
        return table(self.to_xarray(), ["t"], ["step", "alpha", "loss", "Q", "R", "w"])

    def __repr__(self) -> str:
        return f"OnlineRun({self.summary})"
