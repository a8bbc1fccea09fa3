"""The share of the starts that each outcome, attractor or family takes."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxsing.basins.statistics.groups import Along, Groups
from jaxsing.basins.statistics.intervals import checked_confidence, share_interval
from jaxsing.network.memory import require_memory

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]

    from jaxsing.basins.result import Basins


def share_table(basins: "Basins", by: str, along: Along, confidence: Any) -> "DataFrame":
    """See `Basins.share_table`."""
    level, groups = checked_confidence(confidence), Groups(basins, by, along)
    keys, counts = groups.keys, groups.counts
    if by == "outcome":
        # An outcome that is missing at one place still has a share there, and an upper bound.
        places, outcomes = math.prod(groups.shape), np.unique(keys % groups.labels.count)
        require_memory(f"a table of shares at {places:,} places", 200 * places * len(outcomes))
        keys = np.add.outer(np.arange(places) * groups.labels.count, outcomes).ravel()
        counts = np.zeros_like(keys)
        counts[keys.searchsorted(groups.keys)] = groups.counts
    return groups.table(keys, share_columns(groups, counts, level))


def share_columns(
    groups: Groups, counts: Int[np.ndarray, " rows"], confidence: float
) -> dict[str, Any]:
    """These counts as shares of the starts at one place, with their intervals."""
    low, high = share_interval(counts, groups.starts, groups.repeats, confidence)
    starts = np.full_like(counts, groups.starts)
    return {"count": counts, "starts": starts, "share": counts / starts, "low": low, "high": high}
