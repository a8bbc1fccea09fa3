"""The result of `sweep`."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis, batch_axes
from jaxsing.basins.blocks import Block, Shape, blocks_of
from jaxsing.basins.statistics import hitting, limits, shares
from jaxsing.basins.statistics.groups import Along
from jaxsing.landscape.arguments import checked_task
from jaxsing.landscape.task import Task
from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import LAYERS, from_layers
from jaxsing.singular.labelled import DataFrame, Dataset, Figure
from jaxsing.singular.labels import Outcome

_MOST_COUNTED = 2**25  # Starts that a summary reads from disk.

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


def result_layout(starts: MLP) -> dict[str, tuple[Any, Shape]]:
    """The type and the shape of each result of one start."""
    layers = Form.of(starts).layers(starts.units, starts.inputs)
    final = {f"final_{name}": (np.float64, shape) for name, shape in layers.items()}
    return {name: (dtype, ()) for name, dtype in PER_START.items()} | final


def _read(name: str) -> Any:
    return functools.cached_property(lambda basins: basins.arrays[name][...])


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Basins:
    """Where each start ended. Results are NumPy arrays with the leading axes of the starts.

    A large result stays in its store, and each of those arrays is read when it is first used.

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
        teacher: The network that they learned, a batch that broadcasts against them, or `(x, y)`.
        covariance: Of the inputs, if one was given.
        rate: The rates `(inner, outer)`, which broadcast against the starts.
        settings: The other settings of `sweep`, with the defaults filled in.
        arrays: The results by their names in a store. Slicing one reads only that part.
        named_axes: The name and the values of each batch axis, if they were given.
        finished: False only for a store that was opened before its sweep had ended.
    """

    arrays: Mapping[str, Any]
    attractors: Attractors
    starts: MLP
    teacher: Any
    settings: dict[str, Any]
    named_axes: dict[str, Any] | None = None
    finished: bool = True
    covariance: np.ndarray | None = None

    t, loss, hitting_time, steps = map(_read, ["t", "loss", "hitting_time", "steps"])
    outcome, singularity, attractor = map(_read, ["outcome", "singularity", "attractor"])

    @functools.cached_property
    def final(self) -> MLP:
        """The networks at the end."""
        names = [name for name in LAYERS if f"final_{name}" in self.arrays]
        layers = {name: self.arrays[f"final_{name}"][...] for name in names}
        return from_layers(self.starts.activation, **layers)

    @functools.cached_property
    def task(self) -> tuple[Task, MLP]:
        """What was learned, and the teacher or a data set's stand-in for one."""
        decay = self.settings.get("weight_decay")
        return checked_task(self.starts, self.teacher, self.covariance, decay, many_teachers=True)

    @functools.cached_property
    def rate(self) -> tuple[np.ndarray, np.ndarray]:
        """The rates `(inner, outer)`."""
        return self.arrays["inner_rate"][...], self.arrays["outer_rate"][...]

    @functools.cached_property
    def axes(self) -> list[Axis]:
        """The name and the values of each batch axis."""
        return batch_axes(self.starts, self.named_axes)

    @property
    def shape(self) -> Shape:
        """The batch axes."""
        return self.starts.batch_shape

    @property
    def size(self) -> int:
        """The number of starts."""
        return math.prod(self.shape)

    @property
    def teacher_shape(self) -> Shape:
        """The batch axes of the teachers, which are `()` if there is one."""
        shape = getattr(self.teacher, "batch_shape", ())
        return shape if math.prod(shape) > 1 else ()

    def blocks(self, *names: str) -> Iterator[tuple[Block, list[np.ndarray]]]:
        """These `arrays`, one block after another, so that any size of sweep fits in memory."""
        chunks = getattr(self.arrays["outcome"], "chunks", None)
        for block in blocks_of(self.shape, chunks):
            yield block, [np.asarray(self.arrays[name][block.region]) for name in names]

    def counts(self) -> dict[Outcome, int]:
        """How many starts had each outcome that occurred."""
        return {outcome: int(count) for outcome in Outcome if (count := self._counts[outcome])}

    def shares(self) -> dict[Outcome, float]:
        """The share of the starts that had each outcome that occurred."""
        return {outcome: count / self.size for outcome, count in self.counts().items()}

    def share_table(
        self, by: str = "outcome", *, along: Along = None, confidence: float = 0.95
    ) -> DataFrame:
        """Each `share` of the starts, with Clopper and Pearson's interval from `low` to `high`.

        Args:
            by: `"outcome"`, `"attractor"`, or `"family"` to count symmetric copies together.
                Starts with no attractor get a row for each outcome, numbered −1.
            along: The name of a batch axis, or several, to give shares at each of its values.
            confidence: The level of the interval. It assumes that the starts were drawn at random.
        """
        return shares.share_table(self, by, along, confidence)

    def attractor_table(
        self, by: str = "attractor", *, largest: int | None = None, confidence: float = 0.95
    ) -> DataFrame:
        """The share, loss, singularity, weights and Hessian's eigenvalues of each attractor.

        A channel's limit has infinite weights. Its row has `at_limit` false, and gives the weights
        and eigenvalues where its furthest run stopped.

        Args:
            by: `"attractor"`, or `"family"` for one row for all symmetric copies.
            largest: Give only this many, in descending order of share.
            confidence: As for `share_table`.
        """
        return limits.attractor_table(self, by, largest, confidence)

    def hitting_quantiles(
        self,
        q: Any = (0.1, 0.5, 0.9),
        *,
        by: str | None = None,
        along: Along = None,
        confidence: float = 0.95,
    ) -> DataFrame:
        """The `time` by which a share `q` of all runs had arrived, or `inf` if so many never did.

        `low` and `high` allow for sampling, and for runs that were stopped before they arrived.
        The other arguments are those of `share_table`.
        """
        return hitting.hitting_quantiles(self, q, by, along, confidence)

    def survival(
        self,
        times: Any = None,
        *,
        by: str | None = None,
        along: Along = None,
        confidence: float = 0.95,
    ) -> DataFrame:
        """The `share` of all runs that had not arrived by each time. See `hitting_quantiles`.

        The default times span the hitting times, evenly on a logarithmic scale.
        """
        return hitting.survival(self, times, by, along, confidence)

    def plot(
        self,
        *,
        axes: dict[str, Any] | None = None,
        marks: dict[str, MLP] | None = None,
        along: Any = None,
    ) -> Figure:
        """Draw where the starts end and when or, for a scan, the shares of the outcomes.

        Args:
            axes: The names and values of the batch axes. Those of a `grid` are found without it.
            marks: Students to mark and name, if they lie on the map.
            along: The axes to draw the shares against. The default is those that repeat the starts,
                unless the result is a map.
        """
        from jaxsing.plot.basins import basins_figure

        return basins_figure(self, axes=axes, marks=marks, along=along)

    def to_xarray(self) -> Dataset:
        """The starts and all results along the batch axes, as a store has them."""
        from jaxsing.basins.dataset import sweep_dataset  # That module needs this one.

        return sweep_dataset(self, self.axes)

    def to_pandas(self) -> DataFrame:
        """A row for each start, with its results and its first and last weights.

        A table that would not fit in memory is refused. `share_table` takes any size.
        """
        from jaxsing.basins.dataset import sweep_table

        return sweep_table(self)

    @functools.cached_property
    def _counts(self) -> Int[np.ndarray, " outcomes"]:
        parts = (outcome.ravel() for _, (outcome,) in self.blocks("outcome"))
        return np.sum([np.bincount(part, minlength=len(Outcome)) for part in parts], axis=0)

    def __repr__(self) -> str:
        count = len(self.attractors)
        state = f"{count:,} attractor{'s' * (count != 1)}" if self.finished else "unfinished"
        return f"Basins(shape {self.shape}: {self._outcomes()}; {state})"

    def _outcomes(self) -> str:
        on_disk = hasattr(self.arrays["outcome"], "chunks") and "_counts" not in vars(self)
        if on_disk and self.size > _MOST_COUNTED:
            return f"{self.size:,} starts on disk, which shares() will count"
        try:
            shares = self.shares()
        except (OSError, ValueError) as error:  # The store is gone, or damaged.
            return str(error)
        return ", ".join(f"{share:.1%} {outcome.name}" for outcome, share in shares.items())
