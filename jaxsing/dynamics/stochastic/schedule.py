"""How many steps `sgd` takes, and after which of them it makes a record."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsing.dynamics.arguments import checked_time
from jaxsing.network.checks import whole_number
from jaxsing.network.memory import require_memory

_MOST_SAMPLES = 2**50  # That a run may meet. Their count and their positions then stay exact.
_SPACINGS = ("log", "linear")


def count_steps(
    steps: Any,
    epochs: Any,
    t_end: Any,
    epoch: int,
    batch: int,
    rate: Float[np.ndarray, "..."] | None,
) -> int:
    """The length of a run, in whichever way it was given. `epoch` is the steps in a pass."""
    if sum(length is not None for length in (steps, epochs, t_end)) != 1:
        raise ValueError("give exactly one of steps, epochs and t_end")
    if epochs is not None:
        if not epoch:
            raise ValueError("epochs needs a fixed set; give data, or give steps or t_end instead")
        steps = whole_number("epochs", epochs, at_least=0) * epoch
    elif t_end is not None:
        if rate is None or np.ptp(rate):
            raise ValueError("t_end needs one known rate for all runs; give steps instead")
        share = float(checked_time("t_end", t_end)) / float(rate.flat[0])
        steps = math.ceil(min(share, 2 * _MOST_SAMPLES) * (1 - 1e-14))
    steps = whole_number("steps", steps, at_least=0)
    if steps * batch > _MOST_SAMPLES:
        raise ValueError(f"the run is too long: it would meet over {_MOST_SAMPLES:.1e} samples")
    return steps


def record_steps(steps: int, points: Any, spacing: str) -> Int[np.ndarray, " points"]:
    """Distinct counts from 0 to `steps`, padded with `steps` if there are too few."""
    points = whole_number("points", points, at_least=2)
    if spacing not in _SPACINGS:
        raise ValueError(f"spacing must be one of {list(_SPACINGS)}, got {spacing!r}")
    require_memory(f"{points:,} records", 64 * points)
    if spacing == "linear":
        ideal = np.linspace(0, steps, points)
    else:
        ideal = np.append(0, np.geomspace(max(steps, 1), 1, points - 1)[::-1])
    # Where the ideal times are less than a step apart, every step is recorded.
    return np.minimum(np.maximum(np.rint(ideal), np.arange(points)), steps).astype(np.int64)
