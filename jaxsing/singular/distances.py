"""How far a student is from each singular region. Units that cannot flip have no opposites."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import identity, shared, stored, total
from jaxsing.singular.labels import Singularity

_CLOSE_UNITS = 0.25  # ‖Jᵢ ∓ Jⱼ‖ over their mean norm. Table 1's run has 0.13 at t = 6000.
_FAINT_UNIT = 0.01  # A unit's size over the summed sizes of the teacher's.


class Neighbours(NamedTuple):
    """For each Jᵢ, the nearest of the ±Jⱼ of the other units and its own mirror image −Jᵢ."""

    signs: Float[Array, "k k *lanes"]  # Row i is ±1 at that neighbour, and 0 elsewhere.
    distance: Float[Array, "k *lanes"]

    def gap(self, rows: Weights) -> Weights:
        """Each row less its neighbour's. Units that merge close the inner part of this gap."""
        return stored(rows - total(self.signs[:, :, None] * rows[None], 1))


def norms(vectors: Float[Array, "k n *lanes"]) -> Float[Array, "k *lanes"]:
    """The length of each row."""
    return jnp.sqrt(total(vectors**2, 1))


def separations(
    first: Float[Array, "i n *lanes"], second: Float[Array, "j n *lanes"], flips: bool = True
) -> tuple[Float[Array, "i j *lanes"], Float[Array, "i j *lanes"]]:
    """The sign that brings each pair of units closest, and the distance that is then left."""
    sign = stored(jnp.where(total(first[:, None] * second[None], 2) < 0, -1.0, 1.0))
    sign = sign if flips else jnp.ones_like(sign)
    gap = first[:, None] - sign[:, :, None] * second[None]
    return sign, stored(jnp.sqrt(total(gap**2, 2)))


def nearest(distance: Float[Array, "i j *lanes"]) -> Float[Array, "i j *lanes"]:
    """1 at the first least entry of each row, and 0 elsewhere."""
    count = distance.shape[1]
    index = shared(jnp.arange(count, dtype=float), distance.ndim - 2)[None]
    least = stored(distance.min(1))[:, None]
    first = stored(jnp.where(distance == least, index, count).min(1))[:, None]
    return stored(jnp.where(index == first, 1.0, 0.0))


def neighbours(weights: Weights, flips: bool) -> Neighbours:
    """Find the unit that each unit is closest to merging with."""
    inner = weights[:, :-1]
    sign, distance = separations(inner, inner, flips)
    itself = identity(len(inner), weights.ndim - 2) > 0
    distance = stored(jnp.where(itself, 2 * norms(inner)[:, None] if flips else jnp.inf, distance))
    return stored(Neighbours(nearest(distance) * jnp.where(itself, -1.0, sign), distance.min(1)))


def singularity(
    teacher: Weights, weights: Weights, flips: bool = True, sizes: tuple[Array, Array] | None = None
) -> Int[Array, "*lanes"]:
    """The closest singular region, measured against its own threshold, if any is within it.

    `sizes` are those of the teacher's units and the student's, in place of `unit_sizes`.
    """
    inner = weights[:, :-1]
    sign, distance = separations(inner, inner, flips)
    length = stored(norms(inner))
    closeness = distance / (_CLOSE_UNITS * (length[:, None] + length[None]) / 2)
    pair = (identity(len(inner), weights.ndim - 2) == 0) & ~jnp.isnan(closeness)
    opposite, overlap = (
        jnp.where(pair & (sign == side), closeness, jnp.inf).min((0, 1)) for side in (-1, 1)
    )
    teachers, own = sizes or (unit_sizes(teacher), unit_sizes(weights))
    reference = teachers.sum(0)
    faintness = own.min(0) / (_FAINT_UNIT * jnp.where(reference > 0, reference, 1))
    closest = jnp.minimum(jnp.minimum(opposite, overlap), faintness)
    return jnp.where(
        closest < 1,
        jnp.where(
            closest == faintness,
            Singularity.ELIMINATION,
            jnp.where(closest == opposite, Singularity.OPPOSITE, Singularity.OVERLAP),
        ),
        Singularity.NONE,
    )


def unit_sizes(weights: Weights) -> Float[Array, "k *lanes"]:
    """|wᵢ|‖Jᵢ‖, levelling off where the unit saturates."""
    length = norms(weights[:, :-1])
    return jnp.abs(weights[:, -1]) * length / jnp.sqrt(1 + length**2)
