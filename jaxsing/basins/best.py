"""The best student of a given width, from many starts, and the singular line that it makes."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.basins.result import Basins
from jaxsing.basins.starts import random_starts
from jaxsing.basins.sweep import sweep
from jaxsing.landscape import exact
from jaxsing.landscape.exact import check_networks
from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.network.order import to_rows
from jaxsing.network.symmetry import fingerprint
from jaxsing.singular.critical import settle
from jaxsing.singular.labels import Outcome
from jaxsing.singular.line import SingularLine, line_through
from jaxsing.singular.pairs import checked_singularity, checked_unit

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


def singular_line(
    teacher: MLP, narrow: MLP | int | None = None, *, unit: int = 1, singularity: Any = "opposite"
) -> SingularLine:
    """Split one unit of a narrower student into a line of critical points, and analyse it.

    Args:
        teacher: The network that is learned.
        narrow: The student with one unit fewer than those on the line. A number stands for the
            `best_student` of that width, and the default is one unit fewer than the teacher.
            Your own is first settled on the critical point beside it, which may be a saddle.
        unit: Which of its units to split, counted from 1.
        singularity: `"opposite"`, `"overlap"` or that `Singularity`.

    >>> import jaxsing as js
    >>> line = js.singular_line(js.guo.teacher())
    >>> print(f"{line.eigenvalues[0]:.5e} {line.eigenvalues[1]:.4e}", line.stability)
    1.84780e-03 -6.5429e-07 Stability(inside='saddle', outside='saddle')
    """
    check_networks(teacher, teacher, "teacher")
    if not isinstance(narrow, MLP):
        units = max(teacher.units - 1, 1) if narrow is None else whole_number("narrow", narrow)
        # Bad arguments should not have to wait for the search.
        checked_unit("unit", unit, units)
        checked_singularity(singularity)
        narrow = best_student(teacher, units).student
    return line_through(narrow, teacher, unit, singularity)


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
