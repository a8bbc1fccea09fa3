"""Cut a batch into blocks: boxes that are also unbroken runs of the flattened batch."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

Shape = tuple[int, ...]
Index = tuple[Int[np.ndarray, "..."], ...]  # An array for each batch axis. They broadcast.

STARTS_IN_BLOCK = 65_536


class Block(NamedTuple):
    """One part of a batch."""

    number: int
    region: tuple[slice, ...]
    first: int  # Its place in the flattened batch.

    @property
    def shape(self) -> Shape:
        """Its length along each axis."""
        return tuple(part.stop - part.start for part in self.region)

    @property
    def size(self) -> int:
        """The number of its starts."""
        return math.prod(self.shape)

    @property
    def mesh(self) -> Index:
        """The index of each of its starts."""
        return np.ix_(*(np.arange(part.start, part.stop) for part in self.region))


def block_shape(shape: Shape, most: int = STARTS_IN_BLOCK) -> Shape:
    """The shape of even blocks of at most this many starts."""
    lengths = []
    for length in reversed(shape):
        lengths.append(math.ceil(length / math.ceil(length / most)))
        most = max(1, most // length)
    return tuple(reversed(lengths))


def blocks_of(shape: Shape, block: Shape | None = None) -> Iterator[Block]:
    """The blocks of this shape, or of the usual one, in order."""
    block, first = block_shape(shape) if block is None else block, 0
    counts = [math.ceil(length / side) for length, side in zip(shape, block, strict=True)]
    for number, place in enumerate(np.ndindex(*counts)):
        region = tuple(
            slice(index * side, min((index + 1) * side, length))
            for index, side, length in zip(place, block, shape, strict=True)
        )
        yield (found := Block(number, region, first))
        first += found.size


def cut(array: np.ndarray, shape: Shape, block: Block, trailing: int = 0) -> np.ndarray:
    """A block of `array`, flattened. All but its `trailing` axes broadcast to `shape`."""
    own = array.shape[array.ndim - trailing :]
    return np.broadcast_to(array, shape + own)[block.region].reshape(block.size, *own)
