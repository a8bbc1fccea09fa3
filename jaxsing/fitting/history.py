"""The iterates of a fit."""

import dataclasses
import functools
from typing import cast

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.blas import one_thread
from jaxsing.fitting.models import Model, to_model
from jaxsing.fitting.table import Table, rows_of
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    dataset,
    named_layers,
    table,
)

_QUANTITIES = ("error", "weight_norm", "rank", "condition")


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

    def plot(self) -> Figure:
        """Draw the error, the weights' norm, the rank and the condition number."""
        from jaxsing.plot.fit import fit_figure

        return fit_figure(self)

    def to_xarray(self) -> Dataset:
        """Those four along `iteration`, with the weights if the model is an `MLP`."""
        arrays = {name: getattr(self, name) for name in _QUANTITIES}
        if self._table.architecture.is_shallow:
            arrays |= named_layers("model", cast(MLP, self.models))
        return dataset(along("iteration", **arrays), {"iteration": self.iteration})

    def to_pandas(self) -> DataFrame:
        """A row for each record, with those four."""
        return table(self.to_xarray(), ["iteration"], _QUANTITIES)

    @functools.cached_property
    def _singular_values(self) -> Float[np.ndarray, "records width"]:
        """They cost more than the fit's own steps, so they wait until they are asked for."""
        architecture, columns = self._table.architecture, self._table.columns
        with one_thread():
            values = np.array([_spectrum(architecture, row, columns) for row in self._weights])
        return values[:, : self._table.rows]

    def __len__(self) -> int:
        return len(self.iteration)

    def __repr__(self) -> str:
        return f"History({len(self)} records, error {self.error[0]:.4g} to {self.error[-1]:.4g})"


@functools.partial(jax.jit, static_argnums=0)
def _spectrum(architecture: Architecture, weights: Array, columns: Array) -> Array:
    rows = rows_of(architecture, columns)
    matrix = rows.root * architecture.forward(weights, rows.x).features
    return jax.numpy.linalg.svd(matrix.T, compute_uv=False)
