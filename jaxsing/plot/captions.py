"""The words on pictures of a sweep."""

import math

from jaxsing.basins.result import Basins
from jaxsing.basins.statistics.design import repeating_axes


def sweep_title(basins: Basins) -> str:
    """How many runs there were, and how long each went on."""
    t_end = basins.settings["t_end"]
    until = "each run to its fate" if t_end is None else f"run to t = {t_end:g}"
    repeats = math.prod(basins.shape[axis] for axis in repeating_axes(basins.starts))
    settings = f" in {repeats:,} settings" if repeats > 1 else ""
    state = "" if basins.finished else " (unfinished)"
    return f"{basins.size // repeats:,} starts{settings}, {until}{state}"


def hitting_title(basins: Basins) -> str:
    """What the hitting time is the time to."""
    target = basins.settings["target_loss"]
    level = "each teacher's target" if target is None else f"{target:.2g}"
    return f"Time until the loss falls below {level}"


def plain_text(label: str) -> str:
    """Keep matplotlib from reading a user's label as a formula."""
    return label.replace("$", r"\$")
