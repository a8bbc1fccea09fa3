"""The named arrays that stand for a result, in a dataset or a store. See docs/store.md."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Shape
from jaxsing.basins.result import named_layers, result_layout
from jaxsing.landscape.task import Task
from jaxsing.network.activations import name_of
from jaxsing.network.mlp import MLP
from jaxsing.singular.labels import Outcome, Singularity

RATES = ("inner_rate", "outer_rate")
_WEIGHT_DIMS = {
    "inner": ("unit", "input"),
    "outer": ("unit", "output"),
    "inner_bias": ("unit",),
    "outer_bias": ("output",),
    "sign": ("unit",),
}
_OF_A_STORE = ("block", "finished", "limits")
_LABELS: dict[str, type[IntEnum]] = {"outcome": Outcome, "singularity": Singularity}


class Variable(NamedTuple):
    """An array with named dimensions, in the form that xarray takes."""

    dims: tuple[str, ...]
    values: np.ndarray
    attributes: dict[str, Any]


def sweep_variables(
    axes: list[Axis], starts: MLP, task: Task, teacher: MLP, rates: tuple[np.ndarray, np.ndarray]
) -> dict[str, Variable]:
    """What is known of a sweep before it runs. Starts and results are zeros, in no memory."""
    dims, shape = tuple(axis.name for axis in axes), tuple(len(axis.values) for axis in axes)
    layout = result_layout(starts)
    layout |= {name.replace("final", "start"): layout[name] for name in layout if "final" in name}

    def on(dims: tuple[Any, ...]) -> dict[str, Variable]:
        variables = {
            name: _variable(name, dims, np.broadcast_to(dtype(0), shape + own))
            for name, (dtype, own) in layout.items()
        }
        for name, rate in zip(RATES, rates, strict=True):
            varies = Variable(dims, np.broadcast_to(rate, shape), {})
            variables[name] = varies if rate.ndim else Variable((), rate, {})
        return variables | _task_variables(task, teacher, dims)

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
        f"attractor_{name}": _variable(name, ("attractor_number",), column)
        for name, column in vars(attractors).items()
    }
    if attractors.inner.shape[-1] > starts.inputs:
        dims = ("attractor_number", "unit", "input_or_bias")
        table["attractor_inner"] = table["attractor_inner"]._replace(dims=dims)
    return table


def flow_variables(run: Any) -> dict[str, Variable]:
    """All of one `Run`."""
    along = {"t": run.t, "loss": run.loss, **named_layers("student", run.students)}
    at_end = {
        "outcome": np.int8(run.outcome),
        "singularity": np.int8(run.singularity),
        "hitting_time": run.hitting_time,
        "t_final": run.t_final,
        **named_layers("final", run.final),
    }
    return {
        **{name: _variable(name, ("t",), values) for name, values in along.items()},
        **{name: _variable(name, (), values) for name, values in at_end.items()},
        **_task_variables(run.task, run.teacher, ()),
    }


def attributes_of(kind: str, task: Task, settings: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a sweep or a flow."""
    own, teachers = (name_of(form.activation) for form in (task.form, task.teacher_form))
    other = {} if own == teachers else {"teacher_activation": teachers}
    return {"kind": kind, "activation": own, **other, **settings}


def _task_variables(task: Task, teacher: MLP, dims: tuple[str, ...]) -> dict[str, Variable]:
    if task.data is not None:
        x, y = map(np.asarray, task.data)
        return {
            "data_x": Variable(("sample", "input"), x, {}),
            "data_y": Variable(("sample", "output")[: y.ndim], y, {}),
        }
    batch: Shape = teacher.batch_shape
    own = [dim for dim, length in zip(dims[::-1], batch[::-1], strict=False) if length > 1][::-1]
    repeated = tuple(axis for axis, length in enumerate(batch) if length == 1)
    variables = {
        name: _variable(name, tuple(own), np.squeeze(np.asarray(array), repeated))
        for name, array in named_layers("teacher", teacher).items()
    }
    if task.covariance is not None:
        variables["covariance"] = Variable(
            ("input", "other_input"), np.asarray(task.covariance), {}
        )
    return variables


def _variable(name: str, dims: tuple[str, ...], values: Any) -> Variable:
    legend = {}
    if labels := _LABELS.get(name):  # In the form of the CF conventions.
        codes, names = [int(label) for label in labels], [label.name for label in labels]
        legend = {"flag_values": codes, "flag_meanings": " ".join(names)}
    owner, _, layer = name.partition("_")
    own = _WEIGHT_DIMS.get(layer if layer else name, ())[: np.ndim(values) - len(dims)]
    own = tuple("teacher_unit" if (owner, dim) == ("teacher", "unit") else dim for dim in own)
    return Variable(dims + own, np.asarray(values), legend)


def _check_names(dims: tuple[str, ...], taken: set[str]) -> None:
    for name in dims:
        if name in taken or name in _OF_A_STORE:
            raise ValueError(f"axes cannot be named {name!r}, because a result has that name")
        if dims.count(name) > 1:
            raise ValueError(f"two axes are named {name!r}")
