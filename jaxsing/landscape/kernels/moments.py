"""Averages over the inputs of two units' derivatives, times 1, x or x xᵀ."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import lifted
from jaxsing.landscape.kernels import arccosine, quadrature
from jaxsing.landscape.kernels.pairs import Drives, Entry, Table, derivatives
from jaxsing.landscape.kernels.profile import Profile
from jaxsing.landscape.kernels.smoothing import smoothed
from jaxsing.landscape.lanes import stored, total
from jaxsing.network.activations.definition import ClosedForm, Mixture


class Units(NamedTuple):
    """Hidden units, with their drives u = J·x + b."""

    inner: Float[Array, "k n *lanes"]  # J
    lean: Float[Array, "k n *lanes"]  # ΣJ, the covariance of x with u.
    mean: Float[Array, "k *lanes"]  # b
    variance: Float[Array, "k *lanes"]


class Pairs(NamedTuple):
    """The table of each unit i with each partner j, and the covariance of x with v − κu."""

    table: Table
    rest: Float[Array, "i j n *lanes"]


def entries_for(a: int, beta: int, degree: int, biased: bool) -> set[Entry]:
    """What it takes to average φ⁽ᵃ⁾ ψ⁽ᵝ⁾ times products of `degree` inputs, or of fewer."""
    orders = range(degree, -1, -1 if biased else -2)
    return {(a, alpha, beta + order - alpha) for order in orders for alpha in range(order + 1)}


def pair_up(
    first: Profile,
    units: Units,
    second: Profile,
    others: Units,
    entries: set[Entry],
    biased: bool,
) -> Pairs:
    """Pair every unit with every other. Unless `biased`, all their biases are zero."""
    own, other = first.averages, second.averages
    closed = own if isinstance(own, ClosedForm) and first == second else None
    mean, variance = units.mean[:, None], units.variance[:, None]
    wide = quadrature.is_wide(first, mean, variance) & (closed is None)
    covariance = total(units.inner[:, None] * others.lean[None], 2)
    shear = stored(jax.lax.stop_gradient(jnp.where(wide, covariance / variance, 0)))
    rest = others.lean[None] - shear[:, :, None] * units.lean[:, None]
    rest_weights = others.inner[None] - shear[:, :, None] * units.inner[:, None]
    drives = Drives(
        mean,
        variance,
        others.mean[None],
        others.variance[None],
        shear,
        *stored((total(units.inner[:, None] * rest, 2), lifted(total(rest_weights * rest, 2)))),
    )
    wanted = tuple(sorted(entries))
    if closed:
        table = _differentiated(closed, wanted, drives)
    elif isinstance(own, Mixture) and isinstance(other, Mixture) and not biased:
        table = arccosine.table(own, other, wanted, drives)
    else:
        table = quadrature.table(first, second, wanted, drives)
    return Pairs(stored(table), rest)


def with_one(profile: Profile, units: Units, entries: set[Entry]) -> Pairs:
    """Pair every unit with the constant 1, whose weight is an output bias."""
    count = max(a + alpha for a, alpha, _ in entries) + 1
    values = smoothed(profile, count, units.mean[:, None], units.variance[:, None])
    zero = jnp.zeros_like(values[0])
    table = {(a, alpha, beta): zero if beta else values[a + alpha] for a, alpha, beta in entries}
    return Pairs(stored(table), jnp.zeros_like(units.lean[:, None]))


def joined(parts: Sequence[Pairs]) -> Pairs:
    """The same units with the partners of all the parts."""
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis=1), *parts)


def times_input(
    pairs: Pairs, units: Units, a: int, beta: int, biased: bool
) -> Float[Array, "i j d *lanes"]:
    """⟨φ⁽ᵃ⁾ ψ⁽ᵝ⁾ x⟩. If `biased`, x ends with a 1."""
    table = pairs.table
    moment = (
        table[a, 1, beta][:, :, None] * units.lean[:, None]
        + table[a, 0, beta + 1][:, :, None] * pairs.rest
    )
    return jnp.concatenate([moment, table[a, 0, beta][:, :, None]], axis=2) if biased else moment


def times_square(
    pairs: Pairs, units: Units, a: int, beta: int, biased: bool, covariance: Array
) -> Float[Array, "i j d d *lanes"]:
    """⟨φ⁽ᵃ⁾ ψ⁽ᵝ⁾ x xᵀ⟩."""
    lean, rest = units.lean[:, None], pairs.rest

    def entry(alpha: int, more: int) -> Array:
        return pairs.table[a, alpha, beta + more][:, :, None]

    by_lean = stored(entry(2, 0) * lean + entry(1, 1) * rest)
    by_rest = stored(entry(1, 1) * lean + entry(0, 2) * rest)
    moment = (
        entry(0, 0)[:, :, None] * covariance[None, None]
        + by_lean[:, :, :, None] * lean[:, :, None]
        + by_rest[:, :, :, None] * rest[:, :, None]
    )
    if not biased:
        return moment
    edge = stored(times_input(pairs, units, a, beta, biased))
    moment = jnp.concatenate([moment, edge[:, :, :-1, None]], axis=3)
    return jnp.concatenate([moment, edge[:, :, None]], axis=2)


def _differentiated(closed: ClosedForm, entries: tuple[Entry, ...], drives: Drives) -> Table:
    """With κ = 0, each entry is a derivative of ⟨φ(u) φ(v)⟩ in the two means."""
    mean, other_mean, *spreads = jnp.broadcast_arrays(
        drives.mean, drives.other_mean, drives.variance, drives.other_variance, drives.covariance
    )

    def entry(m: int, n: int) -> Array:
        def by_other(mean: Array) -> Array:
            return derivatives(lambda c: closed.pair(mean, c, *spreads), other_mean, n + 1)[n]

        return derivatives(by_other, mean, m + 1)[m]

    return {(a, alpha, beta): entry(a + alpha, beta) for a, alpha, beta in entries}
