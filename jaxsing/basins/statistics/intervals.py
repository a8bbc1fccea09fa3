"""Confidence intervals for a share and for a quantile, exact for independent starts."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsing.network.checks import scalar


def checked_confidence(confidence: Any) -> float:
    """Check a confidence level."""
    level = float(scalar("confidence", confidence))
    if not 0 < level < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, got {level:g}")
    return level


def share_interval(
    count: Any, total: Any, repeats: int, confidence: float
) -> tuple[Float[np.ndarray, "*rows"], Float[np.ndarray, "*rows"]]:
    """Clopper and Pearson's interval for `count` out of `total`.

    The `repeats` of one start count as a single trial. Their mean lies in [0, 1], so it varies no
    more than one trial does, however they are correlated.
    """
    from scipy.special import betaincinv

    # A long table has few distinct pairs, and the inverse is slow.
    pairs, which = np.unique(count + 1j * (total - count), return_inverse=True)
    hits, misses, tail = pairs.real / repeats, pairs.imag / repeats, (1 - confidence) / 2
    low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0.0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1.0)
    return low[which], high[which]


def rank_interval(
    counts: Int[np.ndarray, " groups"], q: Float[np.ndarray, " q"], repeats: int, confidence: float
) -> tuple[Int[np.ndarray, "groups q"], Int[np.ndarray, "groups q"]]:
    """The ranks, from 0, of two sorted values that enclose each quantile, whatever their law.

    A rank below 0, or past the last, says that the sample is too small to give that bound.
    """
    from scipy.stats import binom

    sizes, which = np.unique(counts, return_inverse=True)
    trials, tail = np.ceil(sizes / repeats)[:, None], (1 - confidence) / 2
    low = np.floor((binom.ppf(tail, trials, q) - 1) * sizes[:, None] / trials)
    high = np.ceil((binom.ppf(1 - tail, trials, q) + 1) * sizes[:, None] / trials) - 1
    return low.astype(np.int64)[which], high.astype(np.int64)[which]
