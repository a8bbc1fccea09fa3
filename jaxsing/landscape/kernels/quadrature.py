"""The table of any two activations, with any biases, by quadrature along the first unit.

With u = b + s z, the other drive is Gaussian given z, and `smoothed` averages over it.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import Drives, Entry, Table, derivatives, hermite
from jaxsing.landscape.kernels.panels import EDGE, Feature, average, bell
from jaxsing.landscape.kernels.profile import LARGEST_DRIVE, Profile
from jaxsing.landscape.kernels.smoothing import of_mixture, smoothed
from jaxsing.landscape.lanes import stored
from jaxsing.network.activations.definition import Mixture

_LEAST_REST = 1e-28  # Keeps the turn of a ReLU wider than the gaps between floats.


def is_wide(profile: Profile, mean: Array, variance: Array) -> Array:
    """Whether u is spread over more than the turn of its activation. If not, κ must be 0."""
    return variance > ((mean / EDGE) ** 2 if profile.kink else profile.width**2)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def table(first: Profile, second: Profile, entries: tuple[Entry, ...], drives: Drives) -> Table:
    """The entries. For a wide unit, D acts on the Gaussian and gives a Hermite polynomial."""
    mean, other_mean = drives.mean, drives.other_mean
    wide, spread = is_wide(first, mean, drives.variance), jnp.sqrt(drives.variance)
    scale = jnp.where(spread > 0, 1 / spread, 0)
    along = drives.covariance * scale
    rest = jnp.maximum(drives.rest_variance - (drives.rest_covariance * scale) ** 2, _LEAST_REST)
    spread, scale, along, rest = stored((spread, scale, along, rest))
    _, most_along, most_across = (max(orders) + 1 for orders in zip(*entries, strict=True))
    most_own = max(a + alpha for a, alpha, _ in entries) + 1

    def products(z: Array, own: list[Any]) -> Table:
        other = stored(smoothed(second, most_across, other_mean + along * z, rest))
        moved = [polynomial * scale**n for n, polynomial in enumerate(hermite(z, most_along))]
        return {
            (a, alpha, beta): jnp.where(wide, own[a] * moved[alpha], own[a + alpha]) * other[beta]
            for a, alpha, beta in entries
        }

    blurred = Feature(
        0, jnp.sqrt(second.width**2 + rest), jnp.sqrt(second.reach**2 + EDGE**2 * rest)
    )
    own_feature = Feature(0, first.width, first.reach).along(mean, spread)
    sums = average(
        lambda z: products(z, stored(_values(first, most_own, mean + spread * z))),
        [own_feature, blurred.along(other_mean, along)],
    )
    if first.kink and any(a == 2 for a, _, _ in entries):  # φ″ is a point mass.
        z = jnp.where(wide, own_feature.centre, 0)
        mass = jnp.where(wide, first.kink * bell(z) * scale, 0)
        at_kink = products(z, [mass * (n == 2) for n in range(most_own)])
        sums = {entry: value + at_kink[entry] for entry, value in sums.items()}
    largest = jnp.maximum(
        jnp.maximum(mean**2, drives.variance), jnp.maximum(other_mean**2, drives.other_variance)
    )
    return {
        entry: jnp.where(largest <= LARGEST_DRIVE**2, value, jnp.nan)
        for entry, value in sums.items()
    }


@table.defjvp
def _price(
    first: Profile, second: Profile, entries: tuple[Entry, ...], primals: Any, tangents: Any
) -> tuple[Table, Table]:
    """Price's theorem gives the derivatives from further entries, so the rule needs none."""
    (drives,), (change,) = primals, tangents
    changes = {
        (1, 0): change.mean,
        (0, 1): change.other_mean - drives.shear * change.mean,
        (2, 0): change.variance / 2,
        (1, 1): change.rest_covariance,
        (0, 2): change.rest_variance / 2,
    }
    further = {(a, alpha + i, beta + j) for a, alpha, beta in entries for i, j in changes}
    values = table(first, second, tuple(sorted(further.union(entries))), drives)
    return {entry: values[entry] for entry in entries}, {
        (a, alpha, beta): sum(values[a, alpha + i, beta + j] * by for (i, j), by in changes.items())
        for a, alpha, beta in entries
    }


def _values(profile: Profile, count: int, a: Array) -> list[Array]:
    """φ and its derivatives. A mixture stands for its function here too, as it does for ψ."""
    mixture = profile.averages
    if not isinstance(mixture, Mixture):
        return derivatives(profile.function, a, count)
    if not profile.kink:
        return of_mixture(mixture, count, a, 0.0)
    slope = mixture.slope + profile.kink / 2 * jnp.sign(a)
    return [slope * a, slope, *[jnp.zeros_like(a)] * count][:count]
