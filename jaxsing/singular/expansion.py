"""The expansion in u about the singular set, for one student in rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape import erf
from jaxsing.landscape.base import Weights
from jaxsing.network.activations import ACTIVATIONS
from jaxsing.singular.chart import Components


class Moments(NamedTuple):
    """The averages of a function g(x) with one unit φ(v·x), and with its derivatives in v."""

    value: Float[Array, ""]  # ⟨g φ⟩
    slope: Float[Array, " n"]  # ⟨g ∂φ/∂v⟩
    curvature: Float[Array, "n n"]  # ⟨g ∂²φ/∂v∂vᵀ⟩


def moments(v: Float[Array, " n"], network: Weights) -> Moments:
    """The moments of a network's function."""
    pairs = erf.pair_up(erf.normalise(v[None]), erf.normalise(network[:, :-1]))
    outer = network[:, -1]
    return Moments(
        erf.value(pairs)[0] @ outer, erf.slope(pairs, outer)[0], erf.own_curvature(pairs, outer)[0]
    )


def error_moments(v: Float[Array, " n"], student: Weights, teacher: Weights) -> Moments:
    """The moments of the error e = teacher − student."""
    return moments(v, jnp.concatenate([teacher, student.at[:, -1].multiply(-1)]))


def splitting_matrix(narrow: Weights, teacher: Weights, index: int | Array) -> Float[Array, "n n"]:
    """H = (w/4) ⟨e ∂²φ/∂v∂vᵀ⟩, eq. (52), for the unit (v, w) in row `index` of `narrow`."""
    unit = narrow[index]
    matrix = unit[-1] / 4 * error_moments(unit[:-1], narrow, teacher).curvature
    return (matrix + matrix.T) / 2


def expanded_output(xi: Components, x: Float[Array, "... n"]) -> Float[Array, "..."]:
    """Eq. (34) without its O(u³), plus the other units."""
    activation, drive = ACTIVATIONS["erf"], x @ xi.v
    bend = -2 * drive * jax.scipy.stats.norm.pdf(drive)  # φ″
    pair = xi.w * (activation(drive) + (1 - xi.z**2) / 8 * bend * (x @ xi.u) ** 2)
    return pair + activation(x @ xi.others[:, :-1].T) @ xi.others[:, -1]


def expanded_force(xi: Components, error: Moments, others: Weights) -> Components:
    """Eqs. (41)–(44) without their remainders. `others` is the force on the other units."""
    bent = error.curvature @ xi.u
    return Components(
        v=xi.w * error.slope,
        w=error.value + (1 - xi.z**2) / 8 * xi.u @ bent,
        u=xi.w * (1 - xi.z**2) / 4 * bent,
        z=-xi.w * xi.z / 4 * xi.u @ bent,
        others=others,
    )
