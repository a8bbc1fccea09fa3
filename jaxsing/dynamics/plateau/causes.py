"""Which singular region, and which units, lie behind a stretch of a run."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.plateau.trace import Trace, in_batches
from jaxsing.singular.distances import norms, separations, singularity, unit_sizes
from jaxsing.singular.labels import Singularity

# A unit this weak holds a run up for long, though `singularity` does not yet call it eliminated.
_WEAK_UNIT = 0.05


class Cause(NamedTuple):
    """The fields of a `Plateau` that say what holds it."""

    singularity: Singularity
    unit: int | None
    pair: tuple[int, int] | None = None
    side: Singularity | None = None
    gap: float | None = None


def cause(stretch: Trace, slowest: float, teacher: Float[np.ndarray, "m n+1"]) -> Cause:
    """The region that `stretch` is close to for longest, and its units nearest to `slowest`."""
    codes, gaps, signs, shares = in_batches(lambda rows: _survey(rows, teacher), stretch.weights)
    durations = np.gradient(stretch.t) if len(stretch.t) > 1 else np.ones(1)
    time_near = np.bincount(codes, durations * (codes != Singularity.NONE))
    kind = Singularity(int(time_near.argmax()))
    index = np.where(codes == kind, np.abs(stretch.t - slowest), np.inf).argmin()
    if kind == Singularity.NONE and shares[index].min() < _WEAK_UNIT:
        kind = Singularity.ELIMINATION
    unit = int(shares[index].argmin()) + 1 if kind == Singularity.ELIMINATION else None
    if stretch.weights.shape[1] == 1:
        return Cause(kind, unit)
    pair = _closest_pair(gaps[index], unit)
    entry = (index, pair[0] - 1, pair[1] - 1)
    side = Singularity.OPPOSITE if signs[entry] < 0 else Singularity.OVERLAP
    return Cause(kind, unit, pair, side, float(gaps[entry]))


def pairs_with(
    units: list[int], weights: Float[np.ndarray, "count k n+1"], teacher: Float[np.ndarray, "m n+1"]
) -> list[tuple[int, int]]:
    """Each of `units` with its nearest neighbour, in the network that goes with it."""
    gaps = in_batches(lambda rows: _survey(rows, teacher), weights)[1]
    return list(map(_closest_pair, gaps, units))


def _closest_pair(gaps: Float[np.ndarray, "k k"], unit: int | None) -> tuple[int, int]:
    pairs = np.transpose(np.triu_indices(len(gaps), 1))
    if unit is not None:
        pairs = pairs[(pairs == unit - 1).any(1)]
    first, second = pairs[gaps[*pairs.T].argmin()] + 1
    return int(first), int(second)


@jax.jit
def _survey(batch: Float[Array, "batch k n+1"], teacher: Array) -> tuple[Array, ...]:
    """For each network: its singularity, each pair's gap and sign, and each unit's share."""

    def survey(weights: Array) -> tuple[Array, ...]:
        inner = weights[:, :-1]
        signs, distances = separations(inner, inner)
        lengths = (norms(inner)[:, None] + norms(inner)[None]) / 2
        gaps = distances / jnp.where(lengths > 0, lengths, 1.0)
        shares = unit_sizes(weights) / unit_sizes(teacher).sum()
        return singularity(teacher, weights), gaps, signs, shares

    return jax.vmap(survey)(batch)
