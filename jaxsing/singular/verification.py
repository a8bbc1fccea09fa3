"""The result of `verify`."""

import dataclasses

from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import DataFrame, Dataset, Figure, records


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Verification:
    """The result of `verify`. It is true if the check passed, so it can be asserted.

    Attributes:
        errors: The largest relative error in each region. It is `inf` if a value was not finite.
        tol: The largest error that passes.
        student: Where the largest of them all was found.
        entry: The index of that error in the result.
        derived, expected: The two values there.
    """

    errors: dict[str, float]
    tol: float
    student: MLP
    entry: tuple[int, ...]
    derived: float
    expected: float

    @property
    def error(self) -> float:
        """The largest of `errors`."""
        return max(self.errors.values())

    @property
    def passed(self) -> bool:
        """Whether every error is within `tol`."""
        return self.error <= self.tol

    def plot(self) -> Figure:
        """Draw the error in each region against `tol`."""
        from jaxsing.plot.checks import verification_figure

        return verification_figure(self)

    def to_pandas(self) -> DataFrame:
        """A row for each region."""
        rows = [(region, error, error <= self.tol) for region, error in self.errors.items()]
        return records(rows, {"region": object, "error": float, "passed": bool})

    def to_xarray(self) -> Dataset:
        """That table along `region`."""
        return self.to_pandas().set_index("region").to_xarray().assign_attrs(tol=self.tol)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        errors = ", ".join(f"{region} {error:.1e}" for region, error in self.errors.items())
        if self.passed:
            return f"Verification(passed: {errors})"
        where = f"entry {list(self.entry)}" if self.entry else "the value"
        return (
            f"Verification(FAILED: {errors}; "
            f"{where} is {self.derived:.12g}, and the reference has {self.expected:.12g})"
        )
