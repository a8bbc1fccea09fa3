"""Any result as an xarray dataset, and a sweep as a dataset or a table."""

from typing import Any

import numpy as np

from jaxsing.basins.axes import Axis, batch_axes
from jaxsing.basins.result import PER_START, Basins, result_layout
from jaxsing.basins.variables import RATES, attractor_variables, sweep_variables
from jaxsing.network.memory import require_memory
from jaxsing.network.order import weight_names
from jaxsing.singular.labelled import (
    BYTES_IN_CELL,
    DataFrame,
    Dataset,
    attributes_of,
    dataset,
    named_layers,
    table,
)


def to_xarray(result: Any, *, axes: dict[str, Any] | None = None) -> Dataset:
    """Any result as a dataset, with any settings in its attributes. It is `result.to_xarray()`.

    `axes` names the batch axes of a sweep and gives their values, as in `{"a": a, "b": b}`.
    Those of a `grid`, and those that `sweep` was given, are found without it.

    >>> import jaxsing as js
    >>> js.to_xarray(js.order_parameters(js.guo.table_1_start(), js.guo.teacher())).R.dims
    ('unit', 'teacher_unit')
    """
    if not hasattr(result, "to_xarray"):
        raise TypeError(
            f"result must be a result, such as that of flow or sweep, got {type(result).__name__}"
        )
    if axes is None:
        return result.to_xarray()
    if not isinstance(result, Basins):
        raise ValueError("axes is for the result of sweep")
    return sweep_dataset(result, batch_axes(result.starts, axes))


def sweep_dataset(basins: Basins, axes: list[Axis]) -> Dataset:
    """See `Basins.to_xarray`."""
    layout = result_layout(basins.starts)
    if hasattr(basins.arrays["outcome"], "chunks"):
        require_memory(
            f"xarray.open_zarr reads a store in parts, but a dataset of {basins.size:,} starts",
            8 * basins.size * _numbers_of_start(basins),
        )
    variables = sweep_variables(axes, basins.starts, *basins.task, basins.rate)
    arrays = {name: basins.arrays[name][...] for name in layout}
    for name, values in (arrays | named_layers("start", basins.starts)).items():
        variables[name] = variables[name]._replace(values=np.asarray(values))
    return dataset(
        variables | attractor_variables(basins.attractors, basins.starts),
        {name: np.asarray(values) for name, values in axes},
        **attributes_of("sweep", basins.task[0], basins.settings),
    )


def sweep_table(basins: Basins) -> DataFrame:
    """See `Basins.to_pandas`."""
    require_memory(
        f"share_table() takes any size, but a row for each of {basins.size:,} starts",
        BYTES_IN_CELL * basins.size * _numbers_of_start(basins),
    )
    data = basins.to_xarray()
    names = [*(name for name in RATES if data[name].ndim), *PER_START]
    return table(data, data["outcome"].dims, names, start=basins.starts, final=basins.final)


def _numbers_of_start(basins: Basins) -> int:
    return len(PER_START) + 2 * len(weight_names(basins.starts))
