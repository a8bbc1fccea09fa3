"""A batch of networks that are made only when they are needed, and then only those needed."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.basins.blocks import STARTS_IN_BLOCK, Block, Index, Shape, block_shape, blocks_of, cut
from jaxsing.network.checks import is_traced
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_layers, host_rows, layers_of, own_copy

_MOST_WEIGHTS_IN_BLOCK = 2**22


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Deferred:
    """Stands in for an `MLP` with leading axes. `sweep` and indexing make just a part of it.

    Any other use makes all of its weights, once. JAX's transformations see them as an `MLP`.

    Attributes:
        rows_at: Gives the rows (Jᵢ, wᵢ) of the networks at an index.
        recipe: Says how they are made, if that is enough to tell two batches apart.
        axes: The name and the values of each batch axis that has any.
    """

    batch_shape: Shape
    units: int
    inputs: int
    rows_at: Callable[[Index], Float[np.ndarray, "... k n+1"]]
    recipe: str | None
    axes: dict[int, tuple[str, np.ndarray]] = dataclasses.field(default_factory=dict)
    form: Form = PLAIN

    activation = property(lambda self: self.form.activation)
    output_shape = property(lambda self: self.form.output_shape)
    inner_bias = property(lambda self: self.whole.inner_bias if self.form.inner_bias else None)
    outer_bias = property(lambda self: self.whole.outer_bias if self.form.outer_bias else None)

    @functools.cached_property
    def whole(self) -> MLP:
        """All of the networks."""
        self._require_room(math.prod(self.batch_shape))
        rows = np.empty((*self.batch_shape, *row_shape(self)))
        for block in blocks_in(self):
            rows[block.region] = self.rows_at(block.mesh)
        return own_copy(rows, self.form)

    @property
    def inner(self) -> Float[Array, "*batch k n"]:
        """As for an `MLP`."""
        return self.whole.inner

    @property
    def outer(self) -> Float[Array, "*batch k"]:
        """As for an `MLP`."""
        return self.whole.outer

    def __call__(self, x: Any) -> Any:
        """As for an `MLP`."""
        return self.whole(x)

    def __getitem__(self, index: Any) -> MLP:
        """Make the networks at this index."""
        if is_traced(index):
            return self.whole[index]
        self._require_room(np.broadcast_to(False, self.batch_shape)[index].size)
        rows = self.rows_at(_positions(self.batch_shape, index))
        return own_copy(rows, self.form)

    def _require_room(self, count: int) -> None:
        # An MLP copies its arrays, so for a moment there are up to three of each weight.
        require_memory(f"{count:,} starts", 24 * count * math.prod(row_shape(self)))

    def __reduce__(self) -> tuple:
        return own_copy, (host_rows(self.whole), self.form)

    def __repr__(self) -> str:
        return f"MLP(batch of shape {self.batch_shape}, made when needed)"


# A true subclass would be flattened by Equinox, from arrays that do not exist yet.
abc.ABCMeta.register(MLP, Deferred)
jax.tree_util.register_pytree_node(
    Deferred, lambda batch: jax.tree.flatten(batch.whole), jax.tree.unflatten
)


def row_shape(networks: Any) -> tuple[int, int]:
    """The shape of the rows of each network."""
    return Form.of(networks).shape(networks.units, networks.inputs)


def most_at_once(networks: Any) -> int:
    """How many of these networks one block may hold. That is few if they have very many inputs."""
    return min(max(1, _MOST_WEIGHTS_IN_BLOCK // math.prod(row_shape(networks))), STARTS_IN_BLOCK)


def blocks_in(networks: Any) -> Iterator[Block]:
    """The largest blocks that a batch of these networks may be cut into."""
    shape = networks.batch_shape
    return blocks_of(shape, block_shape(shape, most_at_once(networks)))


def broadcast(networks: MLP, shape: Shape) -> MLP:
    """The networks, repeated to fill a batch of this shape, with no copy made."""
    own = networks.batch_shape
    if not isinstance(networks, Deferred):
        return jax.tree.map(
            lambda leaf: np.broadcast_to(leaf, shape + leaf.shape[len(own) :]), networks
        )

    def rows_at(index: Index) -> np.ndarray:
        last = index[len(shape) - len(own) :]
        rows = networks.rows_at(tuple(i % n for i, n in zip(last, own, strict=True)))
        return np.broadcast_to(rows, np.broadcast_shapes(*map(np.shape, index)) + rows.shape[-2:])

    new = len(shape) - len(own)
    axes = {new + i: axis for i, axis in networks.axes.items() if own[i] == shape[new + i]}
    spread = dataclasses.replace(
        cast(Deferred, networks), batch_shape=shape, rows_at=rows_at, axes=axes
    )
    return cast(MLP, networks if shape == own else spread)


def rows_of(networks: MLP, block: Block) -> Float[np.ndarray, "starts k n+1"]:
    """The rows (Jᵢ, wᵢ) of one block of a batch that `broadcast` gave."""
    if isinstance(networks, Deferred):
        return networks.rows_at(block.mesh).reshape(block.size, *row_shape(networks))
    if (form := Form.of(networks)) != Form(form.activation):
        layers = layers_of(networks).items()
        rows = host_rows(
            from_layers(form.activation, **{n: np.asarray(a)[block.region] for n, a in layers})
        )
        return rows.reshape(block.size, *row_shape(networks))
    both = np.asarray(networks.inner), np.asarray(networks.outer)[..., None]
    parts = [cut(layer, networks.batch_shape, block, 2).transpose(1, 2, 0) for layer in both]
    # With the starts last in memory the copy is quick, and it is the layout that the lanes need.
    rows = np.empty((networks.units, networks.inputs + 1, block.size))
    return np.concatenate(parts, axis=1, out=rows).transpose(2, 0, 1)


def _positions(shape: Shape, index: Any) -> Index:
    """The position along each axis of everything that a NumPy index picks."""
    # One long axis is the usual case, and a table of all its positions might not fit in memory.
    key = index[0] if isinstance(index, tuple) and len(index) == 1 else index
    if len(shape) == 1 and isinstance(key, slice):
        return (np.arange(*key.indices(shape[0])),)
    if len(shape) == 1 and not isinstance(key, tuple) and np.asarray(key).dtype.kind in "iu":
        return (np.asarray(key, int) % shape[0],)
    mesh = np.ix_(*map(np.arange, shape))
    return tuple(np.broadcast_to(axis, shape)[index] for axis in mesh)
