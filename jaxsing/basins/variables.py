"""The named arrays that stand for a result, in a dataset or a store. See docs/store.md."""

from typing import Any

import numpy as np

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis
from jaxsing.basins.result import result_layout
from jaxsing.landscape.task import Task
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import Variable, task_variables, variable

RATES = ("inner_rate", "outer_rate")
_OF_A_STORE = ("block", "finished", "limits")


def sweep_variables(
    axes: list[Axis], starts: MLP, task: Task, teacher: MLP, rates: tuple[np.ndarray, np.ndarray]
) -> dict[str, Variable]:
    """What is known of a sweep before it runs. Starts and results are zeros, in no memory."""
    dims, shape = tuple(axis.name for axis in axes), tuple(len(axis.values) for axis in axes)
    layout = result_layout(starts)
    layout |= {name.replace("final", "start"): layout[name] for name in layout if "final" in name}

    def on(dims: tuple[Any, ...]) -> dict[str, Variable]:
        variables = {
            name: variable(name, dims, np.broadcast_to(dtype(0), shape + own))
            for name, (dtype, own) in layout.items()
        }
        for name, rate in zip(RATES, rates, strict=True):
            varies = Variable(dims, np.broadcast_to(rate, shape), {})
            variables[name] = varies if rate.ndim else Variable((), rate, {})
        return variables | task_variables(task, teacher, dims)

    # With numbers for the axes, the names that are left are the result's own.
    none = Attractors.none(starts.units, starts.inputs + task.form.inner_bias)
    _check_names(dims, names_in(on(tuple(range(len(dims)))) | attractor_variables(none, starts)))
    return on(dims)


def names_in(variables: dict[str, Variable]) -> set[str]:
    """Those of the variables and of their dimensions."""
    return {*variables, *(dim for variable in variables.values() for dim in variable.dims)}


def attractor_variables(attractors: Attractors, starts: MLP) -> dict[str, Variable]:
    """The table of the limits."""
    table = {
        f"attractor_{name}": variable(name, ("attractor_number",), column)
        for name, column in vars(attractors).items()
    }
    if attractors.inner.shape[-1] > starts.inputs:
        dims = ("attractor_number", "unit", "input_or_bias")
        table["attractor_inner"] = table["attractor_inner"]._replace(dims=dims)
    return table


def _check_names(dims: tuple[str, ...], taken: set[str]) -> None:
    for name in dims:
        if name in taken or name in _OF_A_STORE:
            raise ValueError(f"axes cannot be named {name!r}, because a result has that name")
        if dims.count(name) > 1:
            raise ValueError(f"two axes are named {name!r}")
