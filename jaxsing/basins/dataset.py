"""Results as labelled xarray datasets. docs/store.md describes every variable."""

import dataclasses
from enum import IntEnum
from typing import Any

import numpy as np
import xarray as xr

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.axes import batch_axes
from jaxsing.basins.result import PER_START, Basins, result_layout
from jaxsing.network.mlp import MLP
from jaxsing.singular.labels import Outcome, Singularity

_ATTRACTOR_DIMS = {"inner": ("unit", "input"), "sign": ("unit",)}


def to_xarray(result: Any, *, axes: dict[str, Any] | None = None) -> xr.Dataset:
    """The result of `sweep` or `flow` as a dataset, with the settings in its attributes.

    `axes` names the batch axes of a sweep and gives their values, as in `{"a": a, "b": b}`.
    Those of a `grid` are found without it.
    """
    if isinstance(result, Basins):
        return _from_basins(result, axes)
    from jaxsing.dynamics.run import Run  # Not above, because it loads diffrax.

    if not isinstance(result, Run) or result.t.ndim != 1:
        raise TypeError("result must come from sweep, or from one call of flow")
    variables = {
        "loss": ("t", np.asarray(result.loss)),
        "outcome": ((), np.int8(result.outcome), _legend(Outcome)),
        "singularity": ((), np.int8(result.singularity), _legend(Singularity)),
        "hitting_time": ((), float(result.hitting_time)),
        "t_final": ((), float(result.t_final)),
        **_network("student", result.students, ("t", "unit")),
        **_network("final", result.final, ("unit",)),
        **_network("teacher", result.teacher, ("teacher_unit",)),
    }
    attributes = {"kind": "flow", "activation": result.teacher.activation, **result.settings}
    return xr.Dataset(variables, {"t": np.asarray(result.t)}, attributes)


def basins_from_xarray(data: xr.Dataset) -> Basins:
    """The inverse of `to_xarray` for a sweep."""

    def network(name: str) -> MLP:
        inner, outer = (data[f"{name}_{layer}"].values for layer in ("inner", "outer"))
        return MLP(inner, outer, activation=data.attrs["activation"])

    fields = [field.name for field in dataclasses.fields(Attractors)]
    names = ("t_end", "rule", "damping", "tol", "solver", "target_loss", "max_steps")
    per_start = [*result_layout(1, 1), "inner_rate", "outer_rate"]
    return Basins(
        starts=network("start"),
        teacher=network("teacher"),
        settings={name: data.attrs[name] for name in names if name in data.attrs},
        attractors=Attractors(*(data[f"attractor_{name}"].values for name in fields)),
        arrays={name: data[name].values for name in per_start},
    )


def _from_basins(basins: Basins, given: dict[str, Any] | None) -> xr.Dataset:
    axes = basins.axes if given is None else batch_axes(basins.starts, given)
    dims = tuple(axis.name for axis in axes)
    legends = {"outcome": _legend(Outcome), "singularity": _legend(Singularity)}
    variables = {
        **{name: (dims, getattr(basins, name), legends.get(name)) for name in PER_START},
        **_network("start", basins.starts, (*dims, "unit")),
        **_network("final", basins.final, (*dims, "unit")),
        **_network("teacher", basins.teacher, ("teacher_unit",)),
    }
    for layer, rate in zip(("inner", "outer"), basins.rate, strict=True):
        varies = (dims, np.broadcast_to(rate, basins.outcome.shape))
        variables[f"{layer}_rate"] = varies if rate.ndim else ((), rate)
    for name, column in vars(basins.attractors).items():
        labels = ("attractor_number", *_ATTRACTOR_DIMS.get(name, ()))
        variables[f"attractor_{name}"] = (labels, column, legends.get(name))
    taken = {*variables, "unit", "input", "teacher_unit", "attractor_number", "block", "finished"}
    if clash := sorted(taken.intersection(dims)):
        raise ValueError(f"axes cannot be named {clash[0]!r}, because a result has that name")
    attributes = {"kind": "sweep", "activation": basins.teacher.activation, **basins.settings}
    return xr.Dataset(variables, dict(axes), attributes)


def _network(name: str, network: MLP, dims: tuple[str, ...]) -> dict[str, tuple]:
    return {
        f"{name}_inner": ((*dims, "input"), np.asarray(network.inner)),
        f"{name}_outer": (dims, np.asarray(network.outer)),
    }


def _legend(labels: type[IntEnum]) -> dict[str, Any]:
    """The codes and their names, in the form of the CF conventions."""
    return {
        "flag_values": [int(label) for label in labels],
        "flag_meanings": " ".join(label.name for label in labels),
    }
