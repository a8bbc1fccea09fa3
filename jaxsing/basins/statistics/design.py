"""How a sweep was laid out: which axes repeat its starts, order them, or change its teacher."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxsing.basins.blocks import Block, Shape
from jaxsing.basins.deferred import rows_of
from jaxsing.network.mlp import MLP

_PROBED = 64  # Starts along a line. Looking at all of them would make a `Deferred` batch.
_LARGEST_WEIGHT = 1e100  # Products of larger steps could overflow.


def repeating_axes(starts: MLP) -> list[int]:
    """The axes along which the same start is run again, for another teacher or rate."""
    steps = (np.concatenate(list(_steps(starts, a))) for a in range(len(starts.batch_shape)))
    return [
        axis
        for axis, found in enumerate(steps)
        if len(found) and not found.any() and _ends_alike(starts, axis)
    ]


def scattered_axes(starts: MLP) -> list[int]:
    """The axes along which the starts turn back, so that neighbours in the batch are not close."""
    return [
        axis
        for axis in range(len(starts.batch_shape))
        if any(((steps[1:] * steps[:-1]).sum(1) < 0).any() for steps in _steps(starts, axis))
    ]


def teacher_axes(teachers: Shape, shape: Shape) -> list[int]:
    """The axes of a sweep of this shape along which its teacher changes."""
    first = len(shape) - len(teachers)
    return [first + axis for axis, length in enumerate(teachers) if length > 1]


def _ends_alike(starts: MLP, axis: int) -> bool:
    """Whether the last start along this axis is the first, as far as is known."""
    ends = []
    for place in (0, starts.batch_shape[axis] - 1):
        region = [slice(0, 1)] * len(starts.batch_shape)
        region[axis] = slice(place, place + 1)
        ends.append(rows_of(starts, Block(0, tuple(region), 0)))
    return not (np.abs(ends[1] - ends[0]) > 0).any()


def _steps(starts: MLP, axis: int) -> Iterator[Float[np.ndarray, "steps p"]]:
    """The steps from each start to the next, at the beginning of two lines along this axis."""
    for offset in (0, 1):
        region = [slice(min(offset, n - 1), min(offset + 1, n)) for n in starts.batch_shape]
        region[axis] = slice(0, min(starts.batch_shape[axis], _PROBED))
        rows = rows_of(starts, Block(0, tuple(region), 0))
        rows = rows.reshape(len(rows), -1)
        # An unfinished store has NaN for the starts that are still to come.
        yield np.diff(rows[(np.abs(rows) < _LARGEST_WEIGHT).all(1)], axis=0)
