"""The distribution of the hitting times, with the runs that never arrived kept in it.

A run that was stopped first is censored: it would have arrived at some time after its stop, or
never. Slow runs are the ones that get stopped, so Kaplan and Meier's estimate does not apply.
The intervals here allow for both extremes instead.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from jaxsing.basins.statistics.groups import Along, Groups
from jaxsing.basins.statistics.intervals import checked_confidence, rank_interval, share_interval
from jaxsing.basins.statistics.selection import select
from jaxsing.basins.values import checked_values
from jaxsing.network.memory import require_memory
from jaxsing.singular.labels import Outcome

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]

    from jaxsing.basins.result import Basins

_DEFAULT_TIMES = 61


def hitting_quantiles(
    basins: "Basins", q: Any, by: str | None, along: Along, confidence: Any
) -> "DataFrame":
    """See `Basins.hitting_quantiles`."""
    q = np.atleast_1d(checked_values("q", q, at_most=1))
    level, groups = checked_confidence(confidence), Groups(basins, by, along)
    require_memory(f"{len(q):,} quantiles of {len(groups):,} groups", 800 * len(q) * len(groups))
    arrived, bounded_below = np.zeros((2, len(groups)), np.int64)
    for group, time, earliest in _times(groups):
        np.add.at(arrived, group[np.isfinite(time)], 1)
        np.add.at(bounded_below, group[np.isfinite(earliest)], 1)

    def observed() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((group, time) for _, group, (time,) in groups.read("hitting_time"))

    # Without the nudge, 0.07 of 100 would be the eighth value.
    middle = np.ceil(np.outer(groups.counts, q) * (1 - 1e-15)).astype(np.int64).clip(1) - 1
    below, above = rank_interval(groups.counts, q, groups.repeats, level)
    time, high, low = np.hsplit(select(observed, arrived, np.hstack([middle, above, below])), 3)
    if (bounded_below > arrived).any():
        low = select(lambda: ((g, t) for g, _, t in _times(groups)), bounded_below, below)
    counts = {"count": groups.counts, "arrived": arrived, "censored": bounded_below - arrived}
    columns = {name: column.repeat(len(q)) for name, column in counts.items()}
    columns["quantile"] = np.tile(q, len(groups))
    columns |= {"time": time.ravel(), "low": low.ravel(), "high": high.ravel()}
    return groups.table(groups.keys.repeat(len(q)), columns)


def survival(
    basins: "Basins", times: Any, by: str | None, along: Along, confidence: Any
) -> "DataFrame":
    """See `Basins.survival`."""
    level, groups = checked_confidence(confidence), Groups(basins, by, along)
    times = usual_times(basins) if times is None else np.unique(checked_values("times", times))
    size = len(groups) * len(times)
    require_memory(f"{len(times):,} times for {len(groups):,} groups", 200 * size)
    arrivals = np.zeros((2, len(groups), len(times) + 1), np.int64)
    for group, *bounds in _times(groups):
        # A censored run is known not to have arrived at the very time of its stop.
        bounds[1] = np.where(bounds[1] < bounds[0], np.nextafter(bounds[1], np.inf), bounds[1])
        for counts, time in zip(arrivals, bounds, strict=True):
            np.add.at(counts.ravel(), group * (len(times) + 1) + times.searchsorted(time), 1)
    total = groups.counts.repeat(len(times))
    waiting, surely = total - arrivals.cumsum(-1)[..., :-1].reshape(2, -1)
    columns = {
        "count": total,
        "time": np.tile(times, len(groups)),
        "waiting": waiting,
        "share": waiting / total,
        "low": share_interval(surely, total, groups.repeats, level)[0],
        "high": share_interval(waiting, total, groups.repeats, level)[1],
    }
    return groups.table(groups.keys.repeat(len(times)), columns)


def usual_times(basins: "Basins") -> Float[np.ndarray, " times"]:
    """Times that span the positive hitting times, evenly on a logarithmic scale."""
    first, last = np.inf, 0.0
    for _, (times,) in basins.blocks("hitting_time"):
        times = times[np.isfinite(times) & (times > 0)]
        first, last = times.min(initial=first), times.max(initial=last)
    span = (0.99 * first, 1.01 * last) if last else (1.0, 10.0)
    return np.geomspace(*span, _DEFAULT_TIMES)


def _times(groups: Groups) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The group of each start, its hitting time, and the earliest that it can have arrived."""
    # A run to its fate stops at a limit only if that limit is above the target, or it has arrived.
    to_fate = groups.basins.settings["t_end"] is None
    for _, group, (time, stop, outcome) in groups.read("hitting_time", "t", "outcome"):
        trapped = to_fate & ((outcome == Outcome.MINIMUM) | (outcome == Outcome.CHANNEL))
        yield group, time, np.where(np.isfinite(time) | trapped, time, np.nan_to_num(stop))
