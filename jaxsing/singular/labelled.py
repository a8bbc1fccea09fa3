"""Results as labelled arrays and as tables. xarray and pandas load when they are first used."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxsing.landscape.task import Task
from jaxsing.network.activations import name_of
from jaxsing.network.checks import is_traced
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows, layers_of, places, weight_names
from jaxsing.singular.labels import Outcome, Singularity

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame  # type: ignore[import-untyped]
    from xarray import Dataset
else:
    DataFrame = Dataset = Figure = Any

Dims = tuple[str, ...]

BYTES_IN_CELL = 24  # While a table is being put together, there are three of each number.
_WEIGHT_DIMS = {
    "inner": ("unit", "input"),
    "outer": ("unit", "output"),
    "inner_bias": ("unit",),
    "outer_bias": ("output",),
    "sign": ("unit",),
}
_LABELS: dict[str, type[IntEnum]] = {"outcome": Outcome, "singularity": Singularity}


class Variable(NamedTuple):
    """An array with named dimensions, in the form that xarray takes."""

    dims: Dims
    values: np.ndarray
    attributes: dict[str, Any]


def variable(name: str, dims: Dims, values: Any) -> Variable:
    """`values` along `dims`. The name gives weights their other dimensions, and codes a legend."""
    legend = {}
    if labels := _LABELS.get(name):  # In the form of the CF conventions.
        codes, names = [int(label) for label in labels], [label.name for label in labels]
        legend = {"flag_values": codes, "flag_meanings": " ".join(names)}
    owner, _, layer = name.partition("_")
    own = _WEIGHT_DIMS.get(layer if layer else name, ())[: np.ndim(values) - len(dims)]
    own = tuple("teacher_unit" if (owner, dim) == ("teacher", "unit") else dim for dim in own)
    return Variable(dims + own, np.asarray(values), legend)


def along(*dims: str, **arrays: Any) -> dict[str, Variable]:
    """A variable for each of these arrays."""
    return {name: variable(name, dims, values) for name, values in arrays.items()}


def named_layers(prefix: str, network: MLP) -> dict[str, Any]:
    """A network's arrays, by their names in a store."""
    return {f"{prefix}_{name}": array for name, array in layers_of(network).items()}


def batch_dims(name: str, shape: tuple[int, ...]) -> Dims:
    """The names of axes that are only numbered: `run` for one, or `run_0`, `run_1` and so on."""
    return (name,) if len(shape) == 1 else tuple(f"{name}_{axis}" for axis in range(len(shape)))


def time_axis(runs: Dims, t: Any) -> tuple[Dims, dict[str, Variable]]:
    """The dimensions of the records of runs, and their times. They end in `t` if all share it."""
    t = np.asarray(t)
    rows = t.reshape(-1, t.shape[-1])
    if len(rows) and (rows == rows[:1]).all():
        return (*runs, "t"), along("t", t=rows[0])
    return (*runs, "point"), along(*runs, "point", t=t)


def task_variables(task: Task, teacher: MLP, dims: Dims) -> dict[str, Variable]:
    """What was learned. Any batch axes that it has are the last of `dims`."""
    if task.data is not None:
        x, y = map(np.asarray, task.data)
        batch = dims[: x.ndim - 2]
        return {
            "data_x": Variable((*batch, "sample", "input"), x, {}),
            "data_y": Variable((*batch, "sample", "output")[: y.ndim], y, {}),
        }
    shape = teacher.batch_shape
    own = [dim for dim, length in zip(dims[::-1], shape[::-1], strict=False) if length != 1][::-1]
    repeated = tuple(axis for axis, length in enumerate(shape) if length == 1)
    layers = named_layers("teacher", teacher)
    variables = along(*own, **{n: np.squeeze(np.asarray(a), repeated) for n, a in layers.items()})
    if task.covariance is not None:
        batch = dims[: task.covariance.ndim - 2]
        variables |= along(*batch, "input", "other_input", covariance=task.covariance)
    return variables


def attributes_of(kind: str, task: Task, settings: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a sweep or a flow."""
    own, teachers = (name_of(form.activation) for form in (task.form, task.teacher_form))
    other = {} if own == teachers else {"teacher_activation": teachers}
    return {"kind": kind, "activation": own, **other, **settings}


def require_known(result: Any) -> None:
    """Refuse a result whose values are not known yet."""
    if is_traced(result):
        raise TypeError(
            "a result cannot be drawn or converted under jit, vmap or grad; return it first"
        )


def dataset(variables: dict[str, Any], coords: Any = None, /, **attributes: Any) -> Dataset:
    """These variables, with these coordinates and attributes."""
    import xarray as xr

    return xr.Dataset(variables, coords, attributes)


def table(data: Dataset, rows: Sequence[Any], names: Sequence[str], **networks: MLP) -> DataFrame:
    """A row for each point of the dimensions `rows`, with these variables as its columns.

    Codes become names. A variable with more dimensions has a column for each entry, counted from 1,
    as in `R_2_1`. So has each weight of the `networks`, after its keyword, as in `final_w2`.
    """
    import pandas as pd

    sizes = {dim: data.sizes[dim] for dim in rows}
    count, parts = math.prod(sizes.values()), []

    def add(labels: list[str], values: np.ndarray) -> None:
        parts.append(pd.DataFrame(values.reshape(count, len(labels)), columns=labels))

    for name in dict.fromkeys([*rows, *names]):
        column = data[name].variable
        own = {dim: size for dim, size in column.sizes.items() if dim not in sizes}
        cells = count * math.prod(own.values())
        require_memory(f"{name} in a table of {count:,} rows", BYTES_IN_CELL * cells)
        values = column.set_dims(sizes | own).values
        if labels := _LABELS.get(name):
            values = np.array([label.name for label in labels], object)[values.ravel()]
        entries = np.ndindex(*own.values())
        add(["_".join([name, *(str(i + 1) for i in entry)]) for entry in entries], values)
    for prefix, network in networks.items():
        weights = weight_names(network)
        require_memory(f"the weights in {count:,} rows", BYTES_IN_CELL * count * len(weights))
        found = host_rows(network)
        vectors = found.reshape(count, math.prod(found.shape[-2:]))[:, places(network)]
        add([f"{prefix}_{weight}" for weight in weights], vectors)
    return pd.concat(parts, axis=1)


def records(rows: Sequence[Sequence[Any]], columns: dict[str, Any]) -> DataFrame:
    """A table of these rows, which may be none, with these names and types of columns."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns)).astype(columns)
