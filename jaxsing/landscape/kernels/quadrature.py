"""The table of any two activations, with any biases, by quadrature along the first unit.

With u = b + s z, the other drive is c + p z plus a Gaussian rest,
which `smoothed` averages over.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import Drives, Entry, Table, derivatives, hermite
from jaxsing.landscape.kernels.panels import EDGE, average, bell
from jaxsing.landscape.kernels.profile import LARGEST_DRIVE, Profile
from jaxsing.landscape.kernels.smoothing import smoother
from jaxsing.landscape.lanes import stored
from jaxsing.network.activations.definition import Mixture

_LEAST_REST = 1e-28  # Keeps the turn of a ReLU wider than the gaps between floats.


def is_wide(profile: Profile, mean: Array, variance: Array) -> Array:
    """Whether u is spread over more than the turn of its activation. If not, κ must be 0."""
    return variance > ((mean / EDGE) ** 2 if profile.kink else profile.feature.width**2)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def table(first: Profile, second: Profile, entries: tuple[Entry, ...], drives: Drives) -> Table:
    """The entries.

    High derivatives of a narrow turn are large and cancel. So they are moved to the Gaussian,
    as Hermite polynomials, by d/dz = s ∂/∂u + p ∂/∂v. For a wide unit that is s D.
    """
    mean, other_mean = drives.mean, drives.other_mean
    wide, spread = is_wide(first, mean, drives.variance), jnp.sqrt(drives.variance)
    scale = jnp.where(spread > 0, 1 / spread, 0)
    largest = jnp.maximum(
        jnp.maximum(mean**2, drives.variance), jnp.maximum(other_mean**2, drives.other_variance)
    )
    along = jnp.where(largest <= LARGEST_DRIVE**2, drives.covariance * scale, jnp.nan)  # p
    rest = jnp.maximum(drives.rest_variance - (drives.rest_covariance * scale) ** 2, _LEAST_REST)
    blurred = second.feature.blurred(rest)
    sharp = ~wide & (jnp.abs(along) > jnp.maximum(blurred.width, jnp.abs(other_mean) / (2 * EDGE)))
    spread, scale, along, rest, other_scale = stored((spread, scale, along, rest, 1 / along))
    count = max(a + alpha + max(beta - 1, 0) for a, alpha, beta in entries) + 1
    own_at = _own_derivatives(first, count, mean.ndim)
    other_at = smoother(second, max(beta for _, _, beta in entries) + 1, rest)

    def products(z: Array, own: list[Any]) -> Table:
        other = stored(other_at(other_mean + along * z))
        polynomials = hermite(z, count)

        def product(a: int, alpha: int, beta: int) -> Array:
            moved = own[a] * polynomials[alpha] * scale**alpha
            value = jnp.where(wide, moved, own[a + alpha]) * other[beta]
            if beta < 2:
                return value
            by_parts = sum(
                math.comb(beta - 1, r) * (-spread) ** r * own[a + alpha + r] * polynomial
                for r, polynomial in enumerate(polynomials[beta - 1 :: -1])
            )
            return jnp.where(sharp, by_parts * other[1] * other_scale ** (beta - 1), value)

        return {entry: product(*entry) for entry in entries}

    own_feature = first.feature.along(mean, spread)
    sums = average(
        lambda z: products(z, stored(own_at(mean + spread * z))),
        [own_feature, blurred.along(other_mean, along)],
    )
    if not (first.kink and any(a == 2 for a, _, _ in entries)):
        return sums
    z = jnp.where(wide, own_feature.centre, 0)  # Here φ″ has its point mass.
    mass = jnp.where(wide, first.kink * bell(z) * scale, 0)
    return jax.tree.map(jnp.add, sums, products(z, [mass * (n == 2) for n in range(count)]))


@table.defjvp
def _price(
    first: Profile, second: Profile, entries: tuple[Entry, ...], primals: Any, tangents: Any
) -> Any:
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


def _own_derivatives(profile: Profile, count: int, axes: int) -> Callable[[Array], list[Array]]:
    """a ↦ φ, φ′, ... A mixture stands for its function here too, as it does for ψ."""
    mixture = profile.averages
    if not isinstance(mixture, Mixture):
        return lambda a: derivatives(profile.function, a, count)
    if not profile.kink:
        return smoother(profile, count, jnp.zeros((1,) * axes))

    def two_lines(a: Array) -> list[Array]:
        slope = mixture.slope + profile.kink / 2 * jnp.sign(a)
        return [slope * a, slope, *[jnp.zeros_like(a)] * count][:count]

    return two_lines
