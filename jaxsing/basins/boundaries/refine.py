"""A map of the basins that is computed only near their boundaries."""

import math
from typing import Any

import jax
import numpy as np

from jaxsing.basins.axes import batch_axes
from jaxsing.basins.blocks import Index, blocks_of
from jaxsing.basins.boundaries.labeller import Labeller
from jaxsing.basins.boundaries.lattice import Lattice
from jaxsing.basins.boundaries.refined import RefinedMap
from jaxsing.basins.deferred import Deferred
from jaxsing.basins.statistics.design import scattered_axes
from jaxsing.landscape.arguments import check_type
from jaxsing.network.checks import whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows

_COARSE_LINES, _FEWEST_LINES, _LEAST_SPACING = 128, 16, 4
_MOST_AUDITED = 5000
_BYTES_FOR_PIXEL = 9
_WEIGHTS_IN_SWEEP = 2**21


def refine(
    starts: MLP,
    teacher: Any,
    t_end: Any = None,
    *,
    spacing: int | None = None,
    audit: int | None = None,
    seed: int = 0,
    axes: dict[str, Any] | None = None,
    **options: Any,
) -> RefinedMap:
    """Map the basins as `sweep` does, but run only the starts near a boundary and fill in the rest.

    An island that lies between the pixels of the first, coarse pass can be missed. The audit
    bounds the share of pixels that are wrong for that reason.

    Args:
        starts: A `grid` or a `plane`, with its values in order along each axis.
        teacher: The network that they learn, or a data set.
        t_end: When to stop. With `None`, each start runs until its fate is known.
        spacing: The pixels from one start of the coarse pass to the next. The default is 1/128 of
            each axis, and at least 4 if that leaves 16 lines.
        audit: How many random pixels to check at the end. The default is 5%, up to 5,000.
        seed: Chooses those pixels.
        axes: The name and the values of each axis. Those of a `grid` are found without it.
        options: Passed to `sweep`, such as `rule`, `rate`, `tol`, `executor` and `progress`.

    >>> import numpy as np, jaxsing as js
    >>> values = np.linspace(-1.5, 1.5, 100)
    >>> found = js.refine(js.grid(js.guo.table_1_start(), w1=values, w2=values), js.guo.teacher())
    >>> found.attractor.shape, bool(found.computed.mean() < 0.35)
    ((100, 100), True)
    """
    check_type("starts", starts)
    shape, size = starts.batch_shape, math.prod(starts.batch_shape)
    if not shape or not size:
        raise ValueError(f"starts must be a grid or a plane, got a batch of shape {shape}")
    labeller = Labeller("refine", starts, teacher, {"t_end": t_end, **options})
    if spacing is None:
        steps = [max(1, n // _COARSE_LINES, min(_LEAST_SPACING, n // _FEWEST_LINES)) for n in shape]
    else:
        steps = [whole_number("spacing", spacing)] * len(shape)
    audit = min(size // 20, _MOST_AUDITED) if audit is None else audit
    audited = min(whole_number("audit", audit, at_least=0), size)
    generator = np.random.default_rng(whole_number("seed", seed, at_least=0))
    require_memory(f"a map of {size:,} pixels", _BYTES_FOR_PIXEL * size)
    found_axes = batch_axes(starts, axes)
    if scattered := scattered_axes(starts):
        raise ValueError(
            f"starts must be a grid or a plane with its values in order, but they turn back along "
            f"{found_axes[scattered[0]].name!r}; use sweep for scattered starts"
        )

    most = max(1, _WEIGHTS_IN_SWEEP // (starts.units * (starts.inputs + 1)))
    lattice = Lattice(shape, steps, lambda index: labeller(_pick(starts, index)), most)
    lattice.complete()
    wrong = lattice.audit(audited, generator)
    outcome, attractor = np.empty(shape, np.int8), lattice.labels
    for block in blocks_of(shape):
        labels = lattice.labels[block.region]
        outcome[block.region] = labeller.outcome(labels)
        attractor[block.region] = labeller.attractor(labels)
    return RefinedMap(
        outcome=outcome,
        attractor=attractor,
        computed=lattice.computed,
        attractors=labeller.attractors,
        audited=audited,
        audit_errors=wrong,
        axes=found_axes,
        starts=starts,
        teacher=labeller.task.data or teacher,
        covariance=labeller.task.covariance,
        rate=labeller.rate,
        settings=labeller.settings | {"spacing": steps, "seed": int(seed)},
    )


def _pick(starts: MLP, index: Index) -> MLP:
    """As `starts[index]`, in NumPy, so that a new number of pixels compiles nothing."""
    if isinstance(starts, Deferred):
        return from_rows(starts.rows_at(index), starts.form)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], starts)
