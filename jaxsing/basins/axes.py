"""Read off what the axes of a batch of starts stand for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.basins.deferred import Deferred
from jaxsing.network.checks import real_numbers
from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import flatten, from_layers, host_rows, layers_of, places, weight_names


class Axis(NamedTuple):
    """The name of a batch axis, and its value at each index: a `range` if it is only numbered."""

    name: str
    values: Float[np.ndarray, " length"] | range


def batch_axes(starts: MLP, given: dict[str, Any] | None = None) -> list[Axis]:
    """The `given` axes. By default an axis along which one weight varies takes its name and
    values, as those of a `grid` do, and any other is numbered.
    """
    shape = starts.batch_shape
    if given is not None:
        if not isinstance(given, Mapping):
            raise TypeError(f"axes must map each axis's name to its values, got {given!r:.80}")
        axes = [
            Axis(name, values if _is_numbering(values) else real_numbers(name, values))
            for name, values in given.items()
        ]
        lengths = [len(v) if isinstance(v, range) or v.ndim == 1 else None for _, v in axes]
        if lengths != list(shape) or not all(isinstance(name, str) for name in given):
            raise ValueError(f"axes must give one name and its values for each axis of {shape}")
        return axes
    named = starts.axes if isinstance(starts, Deferred) else _varied_weights(starts)
    return [
        Axis(*named[axis])
        if axis in named
        else Axis("start" if len(shape) == 1 else f"start_{axis}", range(length))
        for axis, length in enumerate(shape)
    ]


def _is_numbering(values: Any) -> bool:
    return isinstance(values, range) and values == range(len(values))


def _varied_weights(starts: MLP) -> dict[int, tuple[str, np.ndarray]]:
    """The name and the values of the weight, for each axis that has one to itself."""
    rank, layers = len(starts.batch_shape), {n: np.asarray(a) for n, a in layers_of(starts).items()}
    if not rank:
        return {}
    # Starts that are repeated for each teacher or rate need only be looked at once.
    once = tuple(slice(None) if stride else slice(1) for stride in layers["inner"].strides[:rank])
    rows = host_rows(from_layers(starts.activation, **{n: a[once] for n, a in layers.items()}))
    vectors = rows.reshape(*rows.shape[:-2], -1)[..., places(starts)]
    varies = np.array(
        [(vectors != vectors.take([0], axis)).any(tuple(range(rank))) for axis in range(rank)]
    )
    found = {}
    for axis in range(rank):
        weights = np.flatnonzero(varies[axis])
        if len(weights) == 1 and varies[:, weights].sum() == 1:
            line = tuple(slice(None) if other == axis else 0 for other in range(rank))
            found[axis] = weight_names(starts)[weights[0]], vectors[line][:, weights[0]].copy()
    return found


def corners_of(starts: MLP) -> MLP:
    """The first start of a map, and then the last along each axis."""
    rank = len(starts.batch_shape)
    ends = np.eye(rank + 1, rank, -1, int) * (np.array(starts.batch_shape) - 1)
    return starts[tuple(ends.T)]


def locate(starts: MLP, axes: list[Axis], student: MLP) -> Float[np.ndarray, " axes"] | None:
    """Where `student` lies on a flat map of starts, or `None` if it is not on the map."""
    if (student.inner.shape, Form.of(student)) != ((starts.units, starts.inputs), Form.of(starts)):
        return None
    origin, *ends = np.asarray(flatten(corners_of(starts)))
    edges, offset = (np.array(ends) - origin).T, np.asarray(flatten(student)) - origin
    if not np.isfinite(edges).all():
        return None
    shares = np.linalg.lstsq(edges, offset)[0]
    if not np.allclose(edges @ shares, offset) or (np.abs(shares - 0.5) > 0.5 + 1e-9).any():
        return None
    first, last = np.array([(axis.values[0], axis.values[-1]) for axis in axes]).T
    return first + shares * (last - first)
