"""Read off what the axes of a batch of starts stand for."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.network.mlp import MLP
from jaxsing.network.order import flatten, weight_names


class Axis(NamedTuple):
    """The name of a batch axis, and its value at each index."""

    name: str
    values: Float[np.ndarray, " length"]


def batch_axes(starts: MLP, given: dict[str, np.ndarray] | None = None) -> list[Axis]:
    """The `given` axes. By default an axis along which one weight varies takes its name and
    values, as those of a `grid` do, and any other is numbered.
    """
    shape = starts.batch_shape
    if given is not None:
        axes = [Axis(name, np.asarray(values, float)) for name, values in given.items()]
        if [axis.values.shape for axis in axes] != [(length,) for length in shape]:
            raise ValueError(f"axes must give one name and its values for each axis of {shape}")
        return axes
    inner, outer = np.asarray(starts.inner), np.asarray(starts.outer)
    columns = [
        outer[..., unit] if column == starts.inputs else inner[..., unit, column]
        for unit, column in np.ndindex(starts.units, starts.inputs + 1)
    ]
    weights = dict(zip(weight_names(starts), columns, strict=True))
    varies = {
        name: [axis for axis in range(len(shape)) if (values != values.take([0], axis)).any()]
        for name, values in weights.items()
    }
    axes = []
    for axis, length in enumerate(shape):
        names = [name for name in weights if axis in varies[name]]
        if len(names) == 1 and varies[names[0]] == [axis]:
            line = tuple(slice(None) if other == axis else 0 for other in range(len(shape)))
            axes.append(Axis(names[0], np.array(weights[names[0]][line])))
        else:
            axes.append(Axis("start" if len(shape) == 1 else f"start_{axis}", np.arange(length)))
    return axes


def locate(starts: MLP, axes: list[Axis], student: MLP) -> Float[np.ndarray, " axes"] | None:
    """Where `student` lies on a flat map of starts, or `None` if it is not on the map."""
    if student.inner.shape != starts.inner.shape[-2:]:
        return None
    corners = np.eye(len(axes) + 1, len(axes), -1, int) * (np.array(starts.batch_shape) - 1)
    origin, *ends = np.asarray(flatten(starts[tuple(corners.T)]))
    edges, offset = (np.array(ends) - origin).T, np.asarray(flatten(student)) - origin
    if not np.isfinite(edges).all():
        return None
    shares = np.linalg.lstsq(edges, offset)[0]
    if not np.allclose(edges @ shares, offset) or (np.abs(shares - 0.5) > 0.5 + 1e-9).any():
        return None
    first, last = np.array([axis.values[[0, -1]] for axis in axes]).T
    return first + shares * (last - first)
