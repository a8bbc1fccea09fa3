"""The user's data as the loop takes it: checked, in standard units, and padded."""

import contextlib
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.fitting.architecture import Architecture
from jaxsing.fitting.inverse import checked_limits, inverted
from jaxsing.fitting.objective import Rows
from jaxsing.landscape.hardware import Hardware, find_hardware, host
from jaxsing.network.checks import real_numbers
from jaxsing.network.keys import row_keys

_LARGEST_VALUE = 1e100  # Not far above, squares overflow.
_SIZES_PER_DOUBLING = 4
_LEAST_PADDING = 16
_FULL_ENOUGH = 0.6
_WORTH_A_GPU = 2**26  # Rows × weights².


class Units(NamedTuple):
    """A column is shift + scale × its value in standard units. A constant one has scale 0."""

    shift: Float[np.ndarray, " columns"]
    scale: Float[np.ndarray, " columns"]


class Table(NamedTuple):
    """One data set, ready for one architecture."""

    architecture: Architecture
    hardware: Hardware
    columns: Float[np.ndarray, "columns padded"] | Float[Array, "columns padded"]  # See `rows_of`.
    rows: int  # That have any weight.
    mass: float  # The sum of their weights.
    x_units: Units
    y_units: Units
    error_scale: Float[np.ndarray, " outputs"]


def rows_of(architecture: Architecture, columns: Any) -> Rows:
    """Name the parts of `Table.columns`. Unless the targets were inverted, the drive is y."""
    width, outputs = architecture.shapes[0][1], architecture.outputs
    return Rows(
        columns[:width], columns[width : width + outputs], columns[-1 - outputs : -1], columns[-1:]
    )


def table_numbers(name: str, values: Any) -> Float[np.ndarray, "..."]:
    """As `real_numbers`, also for a data frame with columns of several numeric types."""
    if hasattr(values, "dtypes") or getattr(values, "dtype", None) == np.dtype(object):
        with contextlib.suppress(TypeError, ValueError):  # The next line names the fault.
            values = np.asarray(values, float)
    return real_numbers(name, values)


def checked_columns(name: str, values: Any) -> Float[np.ndarray, "rows columns"]:
    """One or more columns of numbers, with at least one row."""
    array = table_numbers(name, values)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have shape (rows,) or (rows, columns), got {array.shape}")
    array = array.reshape(len(array), -1)
    if not -_LARGEST_VALUE <= array.min() <= array.max() <= _LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(array) <= _LARGEST_VALUE))[0]
        raise ValueError(
            f"{name} must be finite and within ±{_LARGEST_VALUE:g}, "
            f"but {name}[{row}, {column}] is {array[row, column]:g}"
        )
    return array


def make_table(
    architecture: Architecture,
    x: Float[np.ndarray, "rows inputs"],
    y: Float[np.ndarray, "rows outputs"],
    weights: Float[np.ndarray, " rows"] | None,
    standardize: bool,
    *,
    invert: bool = False,
) -> Table:
    """Standard units have mean square 1, mean 0 if a bias can undo that, and mean weight 1.

    With `invert`, the table also holds the drive of the output layer that gives each target.
    """
    given = len(x)
    if weights is not None and not weights.all():
        x, y, weights = (array[weights > 0] for array in (x, y, weights))
    count, inputs = x.shape
    linear = architecture.output_activation is None
    invert = invert and not linear
    height = architecture.shapes[0][1] + architecture.outputs * (1 + invert) + 1
    # A fold that is held out by weights of zero shares the compiled code of its whole table.
    columns = np.zeros((height, _padded(given if count >= _FULL_ENOUGH * given else count)))
    rows: Any = rows_of(architecture, columns[:, :count])
    typical = 1.0 if weights is None or not standardize else weights.mean()
    rows.root[:] = 1 if weights is None else np.sqrt(weights / typical)
    rows.x[:inputs], rows.x[inputs:], rows.y[:] = x.T, 1, y.T
    share = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    x_units = _rescale(rows.x[:inputs], share, standardize, architecture.inner_bias)
    y_units = _rescale(rows.y, share, standardize and linear, architecture.outer_bias)
    if not linear:
        limits = checked_limits(architecture.output_activation, rows.y)
    if invert:
        # With the padding, so that a new number of rows compiles nothing.
        padded: Any = rows_of(architecture, columns)
        padded.y[:, count:] = rows.y[:, :1]
        padded.drive[:] = inverted(architecture.output_activation, padded.y, *limits)
    hardware = host() if count * architecture.size**2 < _WORTH_A_GPU else None
    table = Table(
        architecture,
        hardware or find_hardware(),
        columns,
        count,
        count if weights is None else weights.sum() / typical,
        x_units,
        y_units,
        typical * y_units.scale**2,
    )
    return with_columns(table, columns, count)


def with_columns(table: Table, columns: Float[np.ndarray, "columns padded"], rows: int) -> Table:
    """The table with other rows. Small ones are quicker to pass with each call than to place."""
    placed = jax.device_put(columns, table.hardware.device) if columns.size > 2**16 else columns
    return table._replace(columns=placed, rows=rows)


def some_rows(table: Table, chosen: Int[np.ndarray, " rows"], copies: Any = 1) -> Table:
    """A shorter table in the same units, in which each chosen row stands for `copies` rows."""
    columns = np.zeros((len(table.columns), _padded(len(chosen))))
    columns[:, : len(chosen)] = np.asarray(table.columns)[:, chosen]
    columns[-1, : len(chosen)] *= np.sqrt(copies)
    return with_columns(table._replace(mass=(columns[-1] ** 2).sum()), columns, len(chosen))


def spread(table: Table) -> float:
    """The objective of the best constant: the targets' weighted sum of squares about their mean."""
    rows: Any = rows_of(table.architecture, np.asarray(table.columns))
    mean = rows.y @ rows.root[0] ** 2 / table.mass * table.architecture.outer_bias
    return float(((rows.root * (rows.y - mean[:, None])) ** 2).sum())


def has_few_values(table: Table) -> bool:
    """Whether the targets are like class labels, which recur, and not like measurements."""
    columns = np.asarray(table.columns)[:, : table.rows]
    y: Any = rows_of(table.architecture, columns).y
    return bool(2 * len(np.unique(row_keys(y.T))) <= len(np.unique(row_keys(columns.T))))


def without_copies(table: Table) -> Table:
    """Merge equal rows into one, unless they may be equal by chance."""
    keys = row_keys(np.asarray(table.columns)[:, : table.rows].T)
    _, first, copies = np.unique(keys, return_index=True, return_counts=True)
    same = len(first) == table.rows or has_few_values(table)
    return table if same else some_rows(table, first, copies)


def _padded(rows: int) -> int:
    """One of a few sizes, so that tables of about the same length share compiled code."""
    step = max(2 ** (rows.bit_length() - 1) // _SIZES_PER_DOUBLING, _LEAST_PADDING)
    # The limits avoid powers of two, which the folds of a table would often straddle.
    return -(-(rows - 8) // step) * step + 8


def _rescale(
    columns: Float[np.ndarray, "columns rows"], share: np.ndarray, wanted: bool, centre: bool
) -> Units:
    """Standardise in place."""
    shift = np.zeros(len(columns))
    if not wanted:
        return Units(shift, shift + 1)
    if centre:
        # After this a constant column is exactly zero, which the mean alone would not make it.
        shift = columns[:, 0].copy()
        columns -= shift[:, None]
        mean = columns @ share
        columns -= mean[:, None]
        shift += mean
    scale = np.sqrt(np.einsum("cr,cr,r->c", columns, columns, share))
    columns *= reciprocal(scale)[:, None]
    return Units(shift, scale)


def reciprocal(scale: Float[np.ndarray, " columns"]) -> Float[np.ndarray, " columns"]:
    """1/scale, and 0 for a constant column, which a network then ignores."""
    return (scale > 0) / (scale + (scale == 0))
