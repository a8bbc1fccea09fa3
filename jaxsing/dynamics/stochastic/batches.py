"""Which samples each step sees, and how runs and samples are laid out on the device."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt64

from jaxsing.dynamics.stochastic.backprop import Layers, Tile, error_and_gradient
from jaxsing.dynamics.stochastic.chance import permuted
from jaxsing.dynamics.stochastic.data import Arrays, Sampler
from jaxsing.landscape.hardware import Hardware, find_hardware, host
from jaxsing.landscape.lanes import put, shared, stored

# Half the lanes of a sweep, so that the fixed sets of the paper's size stay in cache.
_CPU_LANES = 32
_LONG_BATCH = 64  # From here on, one run's samples fill the vector registers.
# Past either of these, one run fills the vector registers as well as a block of runs does.
_MOST_WEIGHTS_IN_LANES = 256
_LONGEST_SUM_IN_LANES = 48
_CPU_TILE = 256
_GPU_LANES = 2**16
_GPU_NUMBERS = 2**25  # Weights × samples × runs that a GPU works on at once.
_WORTH_A_GPU = 2**14  # With fewer, a CPU takes a step before a GPU has launched its kernels.
_TABLE_BYTES = 2**27  # A larger set is drawn again on each pass.


class Layout(NamedTuple):
    """The sizes that compiled code is fixed to."""

    hardware: Hardware
    lanes: tuple[int, ...]  # The runs that step together, or () for one at a time.
    tile: int  # The samples of a batch that are worked on at once.
    batch: int
    size: int | None  # Of the fixed set, or None for fresh samples.
    shuffle: bool
    table_bytes: int  # For a block's copy of its sets, or 0 if it keeps none.

    @property
    def tiles(self) -> int:
        """The tiles in a batch."""
        return -(-self.batch // self.tile)

    @property
    def epoch(self) -> int:
        """The steps in a pass over the fixed set."""
        return -(-(self.size or 0) // self.batch)

    def jit(self, function: Callable, **settings: Any) -> Callable:
        """`jax.jit`, with the options for this layout."""
        # Full optimisation would unroll a loop over so few lanes, and then not vectorise it.
        options = self.hardware.compiler_options(1 if self.lanes else 3)
        if options and not self.lanes:
            # This pass cuts a long sum into pieces that no longer vectorise.
            options["xla_disable_hlo_passes"] += ",tree_reduction_rewriter"
        return jax.jit(function, compiler_options=options, **settings)


def make_layout(
    shape: tuple[int, int],
    runs: int,
    batch: int,
    size: int | None,
    shuffle: bool,
) -> Layout:
    """Lay out students of `(units, inputs)`.

    On the CPU the number of runs plays no part, so it changes no bit of any run's result.
    """
    units, inputs = shape
    weights = units * (inputs + 1)
    hardware = find_hardware()
    if weights * batch * runs < _WORTH_A_GPU:
        hardware = host() or hardware
    lanes: tuple[int, ...]
    if not hardware.on_cpu:
        room = max(1, _GPU_NUMBERS // weights)
        lanes = (min(2 ** (runs - 1).bit_length(), _GPU_LANES, room),)
        tile = min(batch, room // lanes[0])
    elif batch >= _LONG_BATCH:
        lanes, tile = (), 8 * math.ceil(batch / math.ceil(batch / _CPU_TILE) / 8)
    else:
        narrow = max(shape) <= _LONGEST_SUM_IN_LANES and weights <= _MOST_WEIGHTS_IN_LANES
        lanes, tile = (_CPU_LANES,) if narrow else (), 1
    layout = Layout(hardware, lanes, tile, batch, size, shuffle, 0)
    table_bytes = 8 * layout.epoch * layout.tiles * tile * (inputs + 1) * math.prod(lanes)
    keep = not shuffle and table_bytes <= _TABLE_BYTES
    return layout._replace(table_bytes=table_bytes if keep else 0)


class Feed(NamedTuple):
    """The samples of a block of runs."""

    source: Sampler | Arrays
    key: UInt64[Array, "*lanes"]
    table: Tile | None = None  # Every tile of one pass.

    def tile(self, layout: Layout, step: Int[Array, ""], part: Int[Array, ""] | int) -> Tile:
        """One tile of the batch of this step."""
        epoch, batch = _place(layout, step)
        if self.table is not None:
            row = batch * layout.tiles + part
            return Tile(*(_row(array, row) for array in self.table))
        within = shared(part * layout.tile + jnp.arange(layout.tile), len(layout.lanes))
        index, key = batch * layout.batch + within, self.key[None]
        padded = layout.batch % layout.tile or (layout.size or 0) % layout.batch
        if layout.size is not None and layout.shuffle:
            index = permuted(key, epoch, jnp.minimum(index, layout.size - 1), layout.size)
        x, y = self.source.take(key, stored(index))
        if not padded:
            return Tile(x, y)
        real = within < _count(layout, step)
        return stored(Tile(jnp.where(real[None], x, 0.0), jnp.where(real, y, 0.0)))

    def tabulate(self, layout: Layout, steps: Int[Array, ""]) -> Tile:
        """The table, at least as far as this many steps will read it."""

        def tile(row: Array) -> Tile:
            return self.tile(layout, row // layout.tiles, row % layout.tiles)

        def fill(row: Array, table: Tile) -> Tile:
            return jax.tree.map(lambda whole, part: put(whole, part, row), table, tile(row))

        rows = layout.epoch * layout.tiles
        if not layout.hardware.on_cpu:
            return jax.vmap(tile)(jnp.arange(rows))
        empty = Tile(*(jnp.zeros((rows, *part.shape)) for part in jax.eval_shape(tile, steps)))
        return jax.lax.fori_loop(0, jnp.minimum(steps, layout.epoch) * layout.tiles, fill, empty)

    def evaluate(
        self, layout: Layout, step: Int[Array, ""], layers: Layers
    ) -> tuple[Float[Array, "*lanes"], Layers]:
        """The mean error on the batch of this step, and its gradient: the paper's eq. (12)."""
        share = 1 / _count(layout, step)

        def on_tile(part: Array | int) -> tuple[Array, Layers]:
            return error_and_gradient(layers, self.tile(layout, step, part), share)

        if layout.tiles == 1:
            return on_tile(0)
        zero = (jnp.zeros(layout.lanes), jax.tree.map(jnp.zeros_like, layers))
        return jax.lax.fori_loop(
            0, layout.tiles, lambda part, sums: jax.tree.map(jnp.add, sums, on_tile(part)), zero
        )


def _place(layout: Layout, step: Array) -> tuple[Array, Array]:
    """The pass that a step is in, and its batch within that pass."""
    if layout.size is None:
        return jnp.zeros_like(step), step
    return stored((jax.lax.div(step, layout.epoch), jax.lax.rem(step, layout.epoch)))


def _count(layout: Layout, step: Array) -> Array:
    """The samples in a step's batch. The last batch of a pass takes what is left."""
    if layout.size is None or not layout.size % layout.batch:
        return jnp.asarray(float(layout.batch))
    left = layout.size - _place(layout, step)[1] * layout.batch
    return jnp.minimum(left, layout.batch).astype(float)


def _row(array: Array, row: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(array, row, keepdims=False, allow_negative_indices=False)
