"""Results of `sweep` with chosen contents, for statistics whose answers must be known."""

import numpy as np

import jaxsing as js
from jaxsing.basins.blocks import block_shape
from jaxsing.basins.deferred import broadcast


class Stored:
    """Like an array on disk: it comes in chunks, and refuses to be read whole."""

    def __init__(self, values, chunks):
        self._values, self.shape, self.chunks = values, values.shape, chunks

    def __getitem__(self, region):
        assert region is not Ellipsis
        return self._values[region].copy()


def stored(basins, block):
    """The same result, in blocks of at most this many starts."""
    chunks = block_shape(basins.shape, block)
    arrays = {name: Stored(np.asarray(array), chunks) for name, array in basins.arrays.items()}
    parts = (basins.attractors, basins.starts, basins.teacher, basins.settings, basins.named_axes)
    return js.Basins(arrays, *parts)


def made_up(outcome, *, starts=None, axes=None, t_end=None, **arrays):
    """A result with these arrays. Its attractors are solutions, in families of two."""
    outcome = np.asarray(outcome, np.int8)
    defaults = {"attractor": -1, "t": t_end or 1.0, "hitting_time": np.inf}
    arrays = {name: np.broadcast_to(v, outcome.shape) for name, v in (defaults | arrays).items()}
    count = arrays["attractor"].max() + 1
    zeros = np.zeros(count, int)
    attractors = js.Attractors(
        zeros + 1, np.arange(count) // 2, zeros, np.zeros((count, 2, 2)), zeros, zeros
    )
    starts = js.random_starts(outcome.shape[-1], 2, 2) if starts is None else starts
    return js.Basins(
        arrays | {"outcome": outcome},
        attractors,
        broadcast(starts, outcome.shape),
        js.guo.teacher(),
        {"t_end": t_end, "target_loss": 1e-6},
        axes,
    )
