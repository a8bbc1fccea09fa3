"""The named arrays that stand for a result, in a dataset or a store. See docs/store.md."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Shape
from jaxsing.basins.result import result_layout
from jaxsing.network.mlp import MLP
from jaxsing.singular.labels import Outcome, Singularity

RATES = ("inner_rate", "outer_rate")
_WEIGHT_DIMS = {"inner": ("unit", "input"), "outer": ("unit",), "sign": ("unit",)}
_LABELS: dict[str, type[IntEnum]] = {"outcome": Outcome, "singularity": Singularity}


class Variable(NamedTuple):
    """An array with named dimensions, in the form that xarray takes."""

    dims: tuple[str, ...]
    values: np.ndarray
    attributes: dict[str, Any]


def sweep_variables(
    axes: list[Axis], units: int, teacher: MLP, rates: tuple[np.ndarray, np.ndarray]
) -> dict[str, Variable]:
    """What is known of a sweep before it runs. Starts and results are zeros, in no memory."""
    dims, shape = tuple(axis.name for axis in axes), tuple(len(axis.values) for axis in axes)
    _check_names(dims)
    layout = result_layout(units, teacher.inputs)
    layout |= {f"start_{layer}": layout[f"final_{layer}"] for layer in ("inner", "outer")}
    variables = {
        name: _variable(name, dims, np.broadcast_to(dtype(0), shape + own))
        for name, (dtype, own) in layout.items()
    }
    for name, rate in zip(RATES, rates, strict=True):
        varies = Variable(dims, np.broadcast_to(rate, shape), {})
        variables[name] = varies if rate.ndim else Variable((), rate, {})
    return variables | _teacher_variables(teacher, dims)


def attractor_variables(attractors: Attractors) -> dict[str, Variable]:
    """The table of the limits."""
    return {
        f"attractor_{name}": _variable(name, ("attractor_number",), column)
        for name, column in vars(attractors).items()
    }


def flow_variables(run: Any) -> dict[str, Variable]:
    """All of one `Run`."""
    along = {"t": run.t, "loss": run.loss, **_layers("student", run.students)}
    at_end = {
        "outcome": np.int8(run.outcome),
        "singularity": np.int8(run.singularity),
        "hitting_time": run.hitting_time,
        "t_final": run.t_final,
        **_layers("final", run.final),
    }
    return {
        **{name: _variable(name, ("t",), values) for name, values in along.items()},
        **{name: _variable(name, (), values) for name, values in at_end.items()},
        **_teacher_variables(run.teacher, ()),
    }


def attributes_of(kind: str, teacher: MLP, settings: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a sweep or a flow."""
    return {"kind": kind, "activation": teacher.activation, **settings}


def _teacher_variables(teacher: MLP, dims: tuple[str, ...]) -> dict[str, Variable]:
    batch: Shape = teacher.batch_shape
    own = [dim for dim, length in zip(dims[::-1], batch[::-1], strict=False) if length > 1][::-1]
    repeated = tuple(axis for axis, length in enumerate(batch) if length == 1)
    inner, outer = (
        np.squeeze(np.asarray(leaf), repeated) for leaf in (teacher.inner, teacher.outer)
    )
    return {
        "teacher_inner": Variable((*own, "teacher_unit", "input"), inner, {}),
        "teacher_outer": Variable((*own, "teacher_unit"), outer, {}),
    }


def _layers(name: str, network: MLP) -> dict[str, Any]:
    return {f"{name}_inner": network.inner, f"{name}_outer": network.outer}


def _variable(name: str, dims: tuple[str, ...], values: Any) -> Variable:
    legend = {}
    if labels := _LABELS.get(name):  # In the form of the CF conventions.
        codes, names = [int(label) for label in labels], [label.name for label in labels]
        legend = {"flag_values": codes, "flag_meanings": " ".join(names)}
    return Variable(dims + _WEIGHT_DIMS.get(name.split("_")[-1], ()), np.asarray(values), legend)


def _check_names(dims: tuple[str, ...]) -> None:
    taken = {*result_layout(1, 1), *RATES, "unit", "input", "block", "finished", "limits"}
    taken |= {f"attractor_{name}" for name in [*Attractors.__annotations__, "number"]}
    taken |= {"start_inner", "start_outer", "teacher_inner", "teacher_outer", "teacher_unit"}
    for name in dims:
        if name in taken:
            raise ValueError(f"axes cannot be named {name!r}, because a result has that name")
        if dims.count(name) > 1:
            raise ValueError(f"two axes are named {name!r}")
