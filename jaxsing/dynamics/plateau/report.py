"""The result of `plateaus`."""

import dataclasses
import itertools
from collections.abc import Iterator

from jaxsing.singular.labels import Singularity

_MOST_CROSSINGS = 8  # A noisy run can have hundreds, and the table has to stay short.


@dataclasses.dataclass(frozen=True)
class Plateau:
    """A stretch of a run over which the loss stays within a factor of 1.1 of one value.

    Attributes:
        start: When the loss first came down to 1.1 times `loss`, or 0 if it began there.
        end: When it fell below `loss`/1.1, or when the run stopped.
        left: Whether the run left the plateau. If not, `end` is only where the run stopped.
        loss: The loss where it falls slowest or, under `sgd`, the median of its records.
        singularity: The singular region that the plateau spends longest close to, if any.
        unit: The unit that vanishes at an elimination, counted from 1, and otherwise `None`.
        pair: The two units that merge. At an elimination they are `unit` and its
            nearest neighbour, and with no singularity the closest two. One unit has no pair.
        side: `OPPOSITE` or `OVERLAP`, whichever the pair is nearer to.
        gap: How near: ‖Jᵢ ∓ Jⱼ‖ over their mean norm.
    """

    start: float
    end: float
    left: bool
    loss: float
    singularity: Singularity
    unit: int | None
    pair: tuple[int, int] | None
    side: Singularity | None
    gap: float | None


@dataclasses.dataclass(frozen=True)
class Crossing:
    """A passage through |z| = 1, where the output weight of one unit changes sign.

    Attributes:
        t: When.
        unit: That unit, counted from 1.
        pair: It and its nearest neighbour at that time, in ascending order.
        z: 1 if it is the first of the pair, and −1 if it is the second.
    """

    t: float
    unit: int
    pair: tuple[int, int]
    z: int


@dataclasses.dataclass(frozen=True, repr=False)
class PlateauReport:
    """The plateaus of a run and its crossings of |z| = 1, each in order of time.

    It prints as a table, and is a sequence of its plateaus.
    """

    plateaus: tuple[Plateau, ...]
    crossings: tuple[Crossing, ...]

    def __len__(self) -> int:
        return len(self.plateaus)

    def __iter__(self) -> Iterator[Plateau]:
        return iter(self.plateaus)

    def __getitem__(self, index: int) -> Plateau:
        return self.plateaus[index]

    def __repr__(self) -> str:
        plateaus = [
            [
                str(number),
                f"{plateau.start:.4g}",
                f"{plateau.end:.4g}" + ("" if plateau.left else " (still on it)"),
                f"{plateau.loss:.4e}",
                plateau.singularity.name + (f" of unit {plateau.unit}" if plateau.unit else ""),
                _pair(plateau),
            ]
            for number, plateau in enumerate(self.plateaus, 1)
        ]
        crossings = [
            [str(number), f"{crossing.t:.7g}", str(crossing.z), str(crossing.pair)]
            for number, crossing in enumerate(self.crossings, 1)
        ]
        if len(crossings) > _MOST_CROSSINGS:
            crossings[_MOST_CROSSINGS // 2 : 1 - _MOST_CROSSINGS // 2] = [["..."]]
        return "\n".join(
            [
                _table(["Plateau", "Start", "End", "Loss", "Singularity", "Pair"], plateaus)
                or "No plateau",
                _table(["Crossing", "t", "z", "Pair"], crossings) or "No crossing of |z| = 1",
            ]
        )


def _pair(plateau: Plateau) -> str:
    if plateau.side is None:
        return ""
    return f"{plateau.pair}, {plateau.gap:.2g} from {plateau.side.name.lower()}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, cells)) for cells in itertools.zip_longest(header, *rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])
