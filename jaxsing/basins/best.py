"""The best student of a given width, from many starts."""

import dataclasses

import numpy as np
from jaxtyping import Float

from jaxsing.basins.result import Basins
from jaxsing.basins.starts import random_starts
from jaxsing.basins.sweep import sweep
from jaxsing.landscape import exact
from jaxsing.landscape.arguments import check_networks
from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.network.order import to_rows
from jaxsing.network.symmetry import fingerprint
from jaxsing.singular.critical import settle
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    dataset,
    named_layers,
    table,
)
from jaxsing.singular.labels import Outcome

_FAINTEST = 1e-24  # A smaller output would need a rate beyond the limit of `sweep`.
_SAME_LOSS = 1e-7  # The relative difference within which starts count as reaching one loss.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class BestStudent:
    """The lowest loss that a search found. See `best_student`.

    Attributes:
        loss: That loss, or its limit along a channel.
        outcome: `SOLVED` or `MINIMUM` if a student attains it. `CHANNEL` if it is approached only
            as weights diverge. Any other says that the lowest run had no limit that is known.
        reached: How many starts led to it. Few of them is a reason to try more.
        closest: The student that attains it, or else where the lowest run stopped.
        basins: The whole sweep, with the other minima.
    """

    loss: float
    outcome: Outcome
    reached: int
    closest: MLP
    basins: Basins

    @property
    def attained(self) -> bool:
        """Whether a student with finite weights was shown to have `loss`."""
        return self.outcome in (Outcome.SOLVED, Outcome.MINIMUM)

    @property
    def student(self) -> MLP:
        """The best student. It is an error to ask for one that is not attained."""
        if self.attained:
            return self.closest
        if self.outcome == Outcome.CHANNEL:
            fault = "is not attained: weights diverge along a channel toward"
        else:
            fault = f"was not found: a run that ended {self.outcome.name}, at no minimum, has"
        raise ValueError(
            f"the best student of width {self.closest.units} {fault} the lowest loss, "
            f"{self.loss:.6g}; best_student(...).closest is where that run stopped"
        )

    def plot(self) -> Figure:
        """Draw where each start's loss ended, beside the best units and the teacher's."""
        from jaxsing.plot.limits import best_figure

        return best_figure(self)

    def to_xarray(self) -> Dataset:
        """`loss`, `outcome`, `reached`, and the weights of `closest` and of the teacher."""
        weights = named_layers("closest", self.closest) | named_layers(
            "teacher", self.basins.teacher
        )
        outcome = np.int8(self.outcome)
        return dataset(along(loss=self.loss, outcome=outcome, reached=self.reached, **weights))

    def to_pandas(self) -> DataFrame:
        """One row, with the weights of `closest`. `basins.to_pandas()` has one for each start."""
        return table(self.to_xarray(), [], ["loss", "outcome", "reached"], closest=self.closest)

    def __repr__(self) -> str:
        doubt = ", not attained" if self.outcome == Outcome.CHANNEL else ", no minimum found"
        return (
            f"BestStudent(width {self.closest.units}: loss {self.loss:.9g}, {self.outcome.name}"
            f"{'' if self.attained else doubt}, "
            f"from {self.reached} of {self.basins.outcome.size} starts)"
        )


def best_student(teacher: MLP, units: int, *, starts: int = 256, seed: int = 0) -> BestStudent:
    """Search for the student with this many units that has the least loss.

    Each start runs to its fate in `sweep`, and Newton's method takes the best down to rounding.
    Its output weights are made positive, and its units are put in descending order of them.

    >>> import jaxsing as js
    >>> best = js.best_student(js.guo.teacher(), units=1)
    >>> print(f"{best.loss:.8e}", best.student.inner, best.student.outer)
    4.02355365e-04 [[ 0.33596652 -0.16931469]] [0.79981861]
    """
    check_networks(teacher, teacher, "teacher")
    if is_traced(teacher):
        raise TypeError("the search for the best student cannot run under jit, vmap or grad")
    target = np.asarray(to_rows(teacher))
    active = target[(target[:, -1] != 0) & target[:, :-1].any(1)]
    if not len(active):
        raise ValueError("teacher computes zero, so there is nothing for a student to learn")
    students = _starts(active, units, whole_number("starts", starts), seed)
    # This rate makes the search the same for any scale of the teacher's output.
    scale = np.abs(active[:, -1]).max(initial=_FAINTEST)
    basins = sweep(students, teacher, rate=(scale**-2, 1.0))

    winner, loss, reached = _lowest(basins)
    outcome = Outcome(basins.outcome[winner])
    weights = np.asarray(to_rows(basins.final[winner]))
    if outcome in (Outcome.SOLVED, Outcome.MINIMUM) and (point := settle(weights, target)):
        weights, loss = point.weights, point.loss
    return BestStudent(loss, outcome, reached, _upright(weights), basins)


def _starts(teacher: Float[np.ndarray, "m n+1"], units: int, count: int, seed: int) -> MLP:
    """Half are random at the teacher's scale. Half are drawn from its units, and disturbed."""
    m, n = len(teacher), teacher.shape[1] - 1
    noise = random_starts(count, units, n, seed=seed, distribution="normal")[...]
    generator = np.random.default_rng([seed, 1])
    picks = generator.permuted(np.tile(np.arange(max(m, units)) % m, (count, 1)), axis=1)
    copies = teacher[picks[:, :units]]
    copied = (np.arange(count) % 2)[:, None]
    spread = np.where(copied, 0.2, 1.0)
    length = np.linalg.norm(copies[..., :-1], axis=-1)
    inner = np.asarray(noise.inner) * (spread * length / np.sqrt(n))[..., None]
    outer = (copied + spread * np.asarray(noise.outer)) * copies[..., -1]
    return MLP(inner + copied[..., None] * copies[..., :-1], outer)


def _lowest(basins: Basins) -> tuple[int, float, int]:
    """The start with the lowest limit, that limit, and how many starts share it."""
    known, failed = basins.attractor >= 0, basins.outcome == Outcome.FAILED
    limits = np.where(known, np.append(basins.attractors.loss, 0)[basins.attractor], basins.loss)
    limits = np.where(failed, np.inf, limits)
    rounding = np.where(failed, 0.0, exact.rounding(basins.final, basins.teacher))
    # Large weights blur a run's own loss, so it is given no benefit of the doubt.
    least = (limits + np.where(known, 0.0, rounding)).min()
    tied = np.flatnonzero(limits <= least + rounding)
    # The best evidence decides a tie, and then which run got furthest.
    winner = min(tied, key=lambda start: (basins.outcome[start], basins.loss[start]))
    same = np.abs(limits - limits[winner]) <= _SAME_LOSS * limits[winner] + 2 * rounding[winner]
    return int(winner), float(limits[winner]), int(same.sum())


def _upright(weights: Float[np.ndarray, "k n+1"]) -> MLP:
    """The one symmetric copy that does not depend on which start found it."""
    rows = np.where(weights[:, -1:] < 0, -weights, weights)
    shares = np.round(rows[:, -1] / rows[:, -1].max(), 6)
    rows = rows[np.lexsort([fingerprint(rows), -shares])]
    return MLP(rows[:, :-1], rows[:, -1])
