"""Read a stored sweep as the result that it was."""

import dataclasses
import os
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.blocks import Index
from jaxsing.basins.deferred import Deferred
from jaxsing.basins.result import Basins, result_layout
from jaxsing.basins.store.arrays import DamagedStoreError, StoredArray, open_group
from jaxsing.basins.variables import RATES
from jaxsing.landscape.finite import Data
from jaxsing.network.activations import ACTIVATIONS, Activation, name_of
from jaxsing.network.form import Form
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import LAYERS, from_layers, host_rows

_SETTINGS = (
    "t_end",
    "rule",
    "damping",
    "tol",
    "solver",
    "target_loss",
    "max_steps",
    "weight_decay",
)


def open_basins(
    path: str | os.PathLike, *, unfinished: bool = False, activation: Any = None
) -> Basins:
    """A stored sweep of any size. Its arrays stay on disk, and are checked as they are read.

    An unfinished store is refused, unless `unfinished` asks for it. Then the starts that are still
    to come are `PENDING`, and no attractor has a number. A store only names an activation
    that was a function. To evaluate its networks, give it as `activation`, or several in a list.
    """
    path = Path(path).expanduser()
    group = open_group(path)
    if group.attrs["kind"] != "sweep":
        held = "a flow" if group.attrs["kind"] == "flow" else "a refined map"
        raise ValueError(f"{path} holds {held}, not a sweep; read it with xarray.open_zarr")
    lenient = open_group(path, strict=False)
    finished = "attractor_loss" in group and bool(StoredArray(path, lenient, "finished")[...].all())
    if not (finished or unfinished):
        raise ValueError(f"{path} is unfinished; run the same sweep again to complete it")
    for name, array in group.arrays() if finished else ():
        if array.size and array.nchunks_initialized != array.nchunks:
            raise DamagedStoreError(f"{path} is damaged: chunks of {name} are missing")
    in_blocks = group if finished else lenient

    def read(name: str) -> np.ndarray:
        return StoredArray(path, group, name)[...]

    stored = {
        name: StoredArray(path, in_blocks, f"start_{name}") for name in _layers(group, "start")
    }
    *shape, units, inputs = stored["inner"].shape
    axes: dict[str, Any] = {}
    for dim, length in zip(stored["inner"].dims, shape, strict=False):
        values = read(dim) if dim in group else None
        axes[dim] = range(length) if values is None or values.dtype.kind == "i" else values
    own = _activation(group.attrs["activation"], activation)
    outputs = stored["outer"].shape[len(shape) + 1 :]
    form = Form(own, "inner_bias" in stored, "outer_bias" in stored, outputs)

    def rows_at(index: Index) -> np.ndarray:
        return host_rows(from_layers(own, **{name: a.at(index) for name, a in stored.items()}))

    named = {i: axis for i, axis in enumerate(axes.items()) if not isinstance(axis[1], range)}
    starts = cast(MLP, Deferred(tuple(shape), units, inputs, rows_at, None, named, form))
    teacher: Any
    if _holds(group, "data_x"):
        teacher = Data(*cast(Any, map(read, ["data_x", "data_y"])))
    else:
        other = group.attrs.get("teacher_activation")
        layers = {layer: read(f"teacher_{layer}") for layer in _layers(group, "teacher")}
        teacher = from_layers(own if other is None else _activation(other, activation), **layers)
        if teacher.batch_shape:
            varied = StoredArray(path, group, "teacher_outer").dims
            teacher = teacher[tuple(slice(None) if dim in varied else None for dim in axes)]
    no_attractors = Attractors.none(units, inputs + form.inner_bias)
    arrays: dict[str, Any] = {
        n: StoredArray(path, in_blocks, n) for n in [*result_layout(starts), *RATES]
    }
    if not finished:  # Any numbers that are already there refer to a table that is not.
        arrays["attractor"] = np.broadcast_to(np.int32(-1), shape)
    return Basins(
        arrays=arrays,
        attractors=_attractors(path, group) if finished else no_attractors,
        starts=starts,
        teacher=teacher,
        settings={name: group.attrs[name] for name in _SETTINGS if name in group.attrs},
        named_axes=axes,
        finished=finished,
        covariance=read("covariance") if _holds(group, "covariance") else None,
    )


def load_basins(path: str | os.PathLike, *, activation: Any = None) -> Basins:
    """Read all of a stored sweep into memory. A store that is unfinished or damaged is refused.

    `activation` is as for `open_basins`.
    """
    path = Path(path).expanduser()
    basins, group = open_basins(path, activation=activation), open_group(path)
    require_memory(f"loading {path}", sum(array.nbytes for _, array in group.arrays()))
    layers = {n: StoredArray(path, group, f"start_{n}")[...] for n in _layers(group, "start")}
    arrays = {name: array[...] for name, array in basins.arrays.items()}
    starts = from_layers(basins.starts.activation, **layers)
    return dataclasses.replace(basins, arrays=arrays, starts=starts)


def _layers(group: zarr.Group, owner: str) -> list[str]:
    return [name for name in LAYERS if "bias" not in name or _holds(group, f"{owner}_{name}")]


def _holds(group: zarr.Group, name: str) -> bool:
    """Whether there is such a variable. An axis can have the name of one that is absent."""
    return name in group and cast(Any, group[name]).metadata.dimension_names != (name,)


def _activation(name: Any, given: Any) -> Activation:
    """One of ours, or the given function of that name. The results can be read without it."""
    if name in list(ACTIVATIONS):
        return name
    for function in given if isinstance(given, list | tuple) else [given] * (given is not None):
        if name_of(function) == name:
            return function

    def absent(_: Any) -> Any:
        raise ValueError(f"the store's activation is the {name}; give it as activation= to open it")

    absent.__name__ = str(name).removeprefix("function ")
    return absent


def _attractors(path: Path, group: zarr.Group) -> Attractors:
    def column(name: str) -> np.ndarray:
        return StoredArray(path, group, f"attractor_{name}")[...]

    columns = {name: column(name) for name in Attractors.__annotations__ if name != "teacher"}
    one_teacher = np.zeros(len(columns["loss"]), int)
    return Attractors(
        **columns, teacher=column("teacher") if "attractor_teacher" in group else one_teacher
    )
