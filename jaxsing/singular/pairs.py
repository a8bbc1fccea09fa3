"""Which two units, and which of their two singularities, a user means."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.network.checks import is_traced, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.singular.distances import norms, separations
from jaxsing.singular.labels import Singularity

# The s of Jⱼ = s Jᵢ.
SIGNS = {Singularity.OPPOSITE: -1.0, Singularity.OVERLAP: 1.0}


def checked_singularity(singularity: Any) -> Singularity:
    """Accept `OPPOSITE` or `OVERLAP`, or the name or the code of either."""
    for kind in SIGNS:
        if str(singularity).upper() in (kind.name, str(kind.value)):
            return kind
    raise ValueError(
        f"singularity must be 'opposite' or 'overlap', got {singularity!r:.80}; "
        "the elimination singularity is z = ±1 in the coordinates of either"
    )


def checked_unit(name: str, unit: Any, units: int) -> int:
    """Check the number of a unit, counted from 1."""
    number = whole_number(name, unit, at_least=-(2**62))
    if not 1 <= number <= units:
        raise ValueError(f"{name} must be from 1 to {units}, the number of units, got {number}")
    return number


def choose_pair(student: MLP, pair: Any, singularity: Any) -> tuple[tuple[int, int], Singularity]:
    """Check both choices. Where one is `None`, take the closest approach in the whole batch."""
    if student.units < 2:
        raise ValueError("student must have at least 2 units to have a pair, got 1")
    kinds = list(SIGNS) if singularity is None else [checked_singularity(singularity)]
    if pair is None:
        pairs = list(itertools.combinations(range(1, student.units + 1), 2))
    else:
        pairs = [_checked_pair(pair, student.units)]
    if len(pairs) == len(kinds) == 1:
        return pairs[0], kinds[0]
    if is_traced(student):
        raise TypeError("under jit, vmap or grad, give both pair and singularity")
    with jax.ensure_compile_time_eval():
        gaps = dict(zip(SIGNS, np.asarray(_closest_approach(student.inner)), strict=True))
    return min(
        itertools.product(pairs, kinds),
        key=lambda choice: gaps[choice[1]][choice[0][0] - 1, choice[0][1] - 1],
    )


def _checked_pair(pair: Any, units: int) -> tuple[int, int]:
    try:
        first, second = pair
    except (TypeError, ValueError):
        raise ValueError(f"pair must be two units, such as (1, 2), got {pair!r:.80}") from None
    first, second = (checked_unit("each unit of pair", unit, units) for unit in (first, second))
    if first == second:
        raise ValueError(f"pair must be two different units, got ({first}, {second})")
    return first, second


@jax.jit
def _closest_approach(inner: Float[Array, "*batch k n"]) -> Float[Array, "2 k k"]:
    """For each sign, the least ‖Jⱼ − s Jᵢ‖ in the batch, over the sum of the two norms."""
    lanes = jnp.moveaxis(inner.reshape(-1, *inner.shape[-2:]), 0, -1)
    sign, near = separations(lanes, lanes)
    length = norms(lanes)
    far = jnp.sqrt(2 * (length[:, None] ** 2 + length[None] ** 2) - near**2)
    gaps = jnp.stack([jnp.where(sign == side, near, far) for side in SIGNS.values()])
    gaps /= (length[:, None] + length[None])[None]
    return jnp.where(jnp.isnan(gaps), jnp.inf, gaps).min(-1, initial=jnp.inf)
