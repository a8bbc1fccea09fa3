"""The result of `fit`."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.loop import Status
from jaxsing.fitting.models import Model, to_model
from jaxsing.fitting.table import Table, rows_of, table_numbers
from jaxsing.network.mlp import MLP

_PREDICTED_ROWS = (256, 16_384)  # At once. With two sizes, no new number of rows compiles.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class History:
    """The iterates that led to a fit. Past 1,024 of them, it keeps every second, fourth and so on.

    Attributes:
        iteration: Their numbers, from 0 for the start.
        error: The weighted sum of squared errors, in the user's units.
    """

    iteration: Int[np.ndarray, " records"]
    error: Float[np.ndarray, " records"]
    _weights: Float[np.ndarray, "records weights"]
    _table: Table
    _one_output: bool

    @property
    def weight_norm(self) -> Float[np.ndarray, " records"]:
        """The norm of all the weights, in standard units."""
        return np.hypot.reduce(self._weights, axis=1)

    @property
    def rank(self) -> Int[np.ndarray, " records"]:
        """Of H, the last hidden layer's outputs with a column of ones for the output bias."""
        values = self._singular_values
        cut_off = 10 * max(self._table.rows, values.shape[1]) * np.finfo(float).eps
        return (values > cut_off * values[:, :1]).sum(1)

    @property
    def condition(self) -> Float[np.ndarray, " records"]:
        """H's largest singular value over its smallest."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._singular_values[:, 0] / self._singular_values[:, -1]

    @property
    def models(self) -> MLP | list[Model]:
        """The iterates: an `MLP` batch if the model is an `MLP`, and otherwise a list."""
        if self._table.architecture.is_shallow:
            return to_model(self._table, self._weights, self._one_output)  # type: ignore[return-value]
        return [to_model(self._table, weights, self._one_output) for weights in self._weights]

    @functools.cached_property
    def _singular_values(self) -> Float[np.ndarray, "records width"]:
        """They cost more than the fit's own steps, so they wait until they are asked for."""
        architecture, columns = self._table.architecture, self._table.columns
        values = np.array([_spectrum(architecture, weights, columns) for weights in self._weights])
        return values[:, : self._table.rows]

    def __len__(self) -> int:
        return len(self.iteration)

    def __repr__(self) -> str:
        return f"History({len(self)} records, error {self.error[0]:.4g} to {self.error[-1]:.4g})"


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

    def plot(self) -> Any:
        """Draw the history, and return the matplotlib figure."""
        from jaxsing.plot.fit import fit_figure

        return fit_figure(self)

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


@functools.partial(jax.jit, static_argnums=0)
def _spectrum(architecture: Architecture, weights: Array, columns: Array) -> Array:
    rows = rows_of(architecture, columns)
    matrix = rows.root * architecture.forward(weights, rows.x).features
    return jax.numpy.linalg.svd(matrix.T, compute_uv=False)
