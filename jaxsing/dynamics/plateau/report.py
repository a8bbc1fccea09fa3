"""The result of `plateaus`."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from jaxsing.singular.labelled import DataFrame, Dataset, Figure, records
from jaxsing.singular.labels import Singularity

_MOST_ROWS = 8  # A noisy run can have hundreds, and the summary has to stay short.
_COLUMNS = {
    "plateau": int,
    "start": float,
    "end": float,
    "left": bool,
    "loss": float,
    "singularity": object,
    "unit": int,
    "pair_1": int,
    "pair_2": int,
    "side": object,
    "gap": float,
}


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

    def plot(self, run: Any = None) -> Figure:
        """Draw each plateau at its loss, and the crossings, over the curve of any `run`."""
        from jaxsing.plot.run import plateau_figure

        return plateau_figure(self, run)

    def to_pandas(self) -> DataFrame:
        """A row for each plateau. A unit that it does not have is 0."""
        rows = [
            (
                *(number, p.start, p.end, p.left, p.loss, p.singularity.name, p.unit or 0),
                *(*(p.pair or (0, 0)), (p.side or Singularity.NONE).name, p.gap),
            )
            for number, p in enumerate(self.plateaus, 1)
        ]
        return records(rows, _COLUMNS)

    def to_xarray(self) -> Dataset:
        """That table along `plateau`, and `crossing_t` and so on along `crossing`."""
        rows = [(number, c.t, c.z, c.unit, *c.pair) for number, c in enumerate(self.crossings, 1)]
        whole = {f"crossing_{name}": int for name in ("z", "unit", "pair_1", "pair_2")}
        crossings = records(rows, {"crossing": int, "crossing_t": float} | whole)
        plateaus = self.to_pandas().set_index("plateau").to_xarray()
        return plateaus.merge(crossings.set_index("crossing").to_xarray())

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
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS // 2 : 1 - _MOST_ROWS // 2] = [["..."]]
    widths = [max(map(len, cells)) for cells in itertools.zip_longest(header, *rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])
