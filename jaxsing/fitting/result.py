"""The result of `fit`."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.fitting.history import History
from jaxsing.fitting.loop import Status
from jaxsing.fitting.models import Model
from jaxsing.fitting.table import table_numbers
from jaxsing.singular.labelled import DataFrame, Dataset, Figure

_PREDICTED_ROWS = (256, 16_384)  # At once. With two sizes, no new number of rows compiles.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A trained network.

    Attributes:
        model: The best iterate, in the user's units.
        error: Its weighted sum of squared errors on the training data.
        status: Why the fit stopped.
        iterations: The steps that led to it. Restarts and the search for the decay take more.
        decay: The weight decay that was given or chosen.
        history: The iterates.
        columns: The names of the inputs, if they were a data frame.
    """

    model: Model
    error: float
    status: Status
    iterations: int
    decay: float
    history: History
    columns: list[Any] | None = None

    def predict(self, x: Any) -> Float[np.ndarray, "rows *outputs"]:
        """The model's outputs for `x` of shape `(rows, n)`, or `(rows,)` if there is one input."""
        if self.columns is not None and list(getattr(x, "columns", self.columns)) != self.columns:
            if missing := [name for name in self.columns if name not in x.columns]:
                raise ValueError(f"x has no column {missing[0]!r}")
            x = x[self.columns]
        return predict(self.model, x)

    def test_error(self, x: Any, y: Any) -> Float[np.ndarray, " records"]:
        """The sum of squared errors on other data, for each record of the history."""
        y, models, errors = table_numbers("y", y), self.history.models, []
        for record in range(len(self.history)):
            outputs = dataclasses.replace(self, model=models[record]).predict(x)
            if y.shape[:1] != outputs.shape[:1] or y.size != outputs.size:
                raise ValueError(f"y must have shape {outputs.shape} to fit x, got {y.shape}")
            with np.errstate(over="ignore"):
                errors.append(((outputs - y.reshape(outputs.shape)) ** 2).sum())
        return np.array(errors)

    def plot(self, *, test: tuple[Any, Any] | None = None) -> Figure:
        """Draw the history, with the error on any `test` data `(x, y)`."""
        from jaxsing.plot.fit import fit_figure

        if test is not None and not (isinstance(test, tuple) and len(test) == 2):
            raise TypeError(f"test must be a tuple (x, y), got {test!r:.80}")
        return fit_figure(self, None if test is None else self.test_error(*test))

    def to_xarray(self) -> Dataset:
        """The history's dataset, with how the fit ended in its attributes."""
        ending = {"status": self.status.name, "iterations": self.iterations, "decay": self.decay}
        return self.history.to_xarray().assign_attrs(ending, final_error=self.error)

    def to_pandas(self) -> DataFrame:
        """A row for each record of the history."""
        return self.history.to_pandas()

    def __repr__(self) -> str:
        return (
            f"Fit({self.status.name} after {self.iterations:,} iterations, "
            f"error {self.error:.6g}, decay {self.decay:.3g})"
        )


def predict(model: Model, x: Any) -> Float[np.ndarray, "rows *outputs"]:
    """As `model(x)` on a table, in NumPy and with memory for only a part of it at a time."""
    x = table_numbers("x", x)
    if x.ndim == 1 and model.inputs == 1:
        x = x[:, None]
    if x.ndim != 2 or x.shape[1] != model.inputs:
        raise ValueError(f"x must have shape (rows, {model.inputs}), got {x.shape}")
    size = _PREDICTED_ROWS[len(x) > 8 * _PREDICTED_ROWS[0]]
    parts = []
    for first in range(0, max(len(x), 1), size):
        part = x[first : first + size]
        output = _call(model, np.pad(part, [(0, size - len(part)), (0, 0)]))
        parts.append(np.asarray(output)[: len(part)])
    return np.concatenate(parts)


@jax.jit
def _call(model: Model, x: Array) -> Array:
    return model(x)
