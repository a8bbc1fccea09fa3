"""How a sweep was laid out: which axes repeat its starts, order them, or change its teacher."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxsing.basins.blocks import Block, Shape
from jaxsing.basins.deferred import rows_of
from jaxsing.network.mlp import MLP

_PROBED = 64  # Starts along a line. Looking at all of them would make a `Deferred` batch.


def repeating_axes(starts: MLP) -> list[int]:
    """The axes along which the same start is run again, for another teacher or rate."""
    return [
        axis
        for axis, length in enumerate(starts.batch_shape)
        if length > 1 and not any(steps.any() for steps in _steps(starts, axis))
    ]


def scattered_axes(starts: MLP) -> list[int]:
    """The axes along which the starts turn back, so that neighbours in the batch are not close."""
    return [
        axis
        for axis in range(len(starts.batch_shape))
        if any(((steps[1:] * steps[:-1]).sum(1) < 0).any() for steps in _steps(starts, axis))
    ]


def teacher_axes(teacher: MLP, shape: Shape) -> list[int]:
    """The axes of a sweep of this shape along which its teacher changes."""
    first = len(shape) - len(teacher.batch_shape)
    return [first + axis for axis, length in enumerate(teacher.batch_shape) if length > 1]


def _steps(starts: MLP, axis: int) -> Iterator[Float[np.ndarray, "steps p"]]:
    """The steps from each start to the next, at the beginning of two lines along this axis."""
    for offset in (0, 1):
        region = [slice(min(offset, n - 1), min(offset + 1, n)) for n in starts.batch_shape]
        region[axis] = slice(0, min(starts.batch_shape[axis], _PROBED))
        rows = rows_of(starts, Block(0, tuple(region), 0))
        yield np.diff(np.nan_to_num(rows.reshape(len(rows), -1)).clip(-1e100, 1e100), axis=0)
