"""Results as labelled xarray datasets."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsing.basins.axes import batch_axes
from jaxsing.basins.boundaries.refined import RefinedMap
from jaxsing.basins.result import Basins, named_layers, result_layout
from jaxsing.basins.variables import (
    attractor_variables,
    attributes_of,
    flow_variables,
    sweep_variables,
)

if TYPE_CHECKING:
    import xarray as xr


def to_xarray(result: Any, *, axes: dict[str, Any] | None = None) -> "xr.Dataset":
    """The result of `sweep`, `refine` or `flow` as a dataset, with the settings in its attributes.

    `axes` names the batch axes of a sweep and gives their values, as in `{"a": a, "b": b}`.
    Those of a `grid`, and those that `sweep` was given, are found without it.
    """
    import xarray as xr

    if not isinstance(result, Basins):
        if axes is not None:
            raise ValueError("axes is for the result of sweep")
        return result.to_xarray() if isinstance(result, RefinedMap) else _of_flow(result)
    found = result.axes if axes is None else batch_axes(result.starts, axes)
    variables = sweep_variables(found, result.starts, *result.task, result.rate)
    arrays = {name: result.arrays[name][...] for name in result_layout(result.starts)}
    arrays |= named_layers("start", result.starts)
    for name, values in arrays.items():
        variables[name] = variables[name]._replace(values=np.asarray(values))
    return xr.Dataset(
        variables | attractor_variables(result.attractors, result.starts),
        {name: np.asarray(values) for name, values in found},
        attributes_of("sweep", result.task[0], result.settings),
    )


def _of_flow(result: Any) -> "xr.Dataset":
    import xarray as xr

    from jaxsing.dynamics.run import Run  # Not above, because it loads diffrax.

    if not isinstance(result, Run) or result.t.ndim != 1:
        raise TypeError("result must come from sweep or refine, or from one call of flow")
    attributes = attributes_of("flow", result.task, result.settings)
    return xr.Dataset(flow_variables(result), attrs=attributes)
