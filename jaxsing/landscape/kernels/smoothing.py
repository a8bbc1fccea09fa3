"""The averages ⟨φ⁽ⁿ⁾(u)⟩ of one unit."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import derivatives, hermite
from jaxsing.landscape.kernels.panels import Feature, average, bell
from jaxsing.landscape.kernels.profile import LARGEST_DRIVE, Profile
from jaxsing.landscape.lanes import stored
from jaxsing.network.activations import erf_value
from jaxsing.network.activations.definition import ClosedForm, Mixture

T = TypeVar("T")

LEAST_VARIANCE = 1e-32  # Rounds off the kink of a unit of norm 1, by less than rounding does.


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def smoothed(profile: Profile, count: int, mean: Array, variance: Array) -> list[Array]:
    """⟨φ⁽ⁿ⁾(u)⟩ for each n below `count`. The mean and the variance have one shape."""
    averages = profile.averages
    if isinstance(averages, Mixture):
        return of_mixture(averages, count, mean, variance)
    if isinstance(averages, ClosedForm):
        return derivatives(lambda mean: averages.single(mean, variance), mean, count)
    spread = jnp.sqrt(variance)
    wide = spread > profile.width
    scale = stored(1 / jnp.where(wide, spread, 1))

    def integrand(z: Array) -> list[Array]:
        # The derivatives of a wide unit are narrow and cancel, so they go to the Gaussian.
        values = derivatives(profile.function, mean + spread * z, count)
        return [
            jnp.where(wide, values[0] * polynomial * scale**n, values[n])
            for n, polynomial in enumerate(hermite(z, count))
        ]

    sums = average(integrand, [Feature(0, profile.width, profile.reach).along(mean, spread)])
    known = jnp.maximum(jnp.abs(mean) / 20, spread) <= LARGEST_DRIVE
    return [jnp.where(known, value, jnp.nan) for value in sums]


@smoothed.defjvp
def _heat_equation(profile: Profile, count: int, primals: Any, tangents: Any) -> Any:
    values, (mean, variance) = smoothed(profile, count + 2, *primals), tangents
    return values[:count], [
        values[n + 1] * mean + values[n + 2] / 2 * variance for n in range(count)
    ]


def of_mixture(mixture: Mixture, count: int, mean: Array, variance: Any) -> list[Array]:
    """`smoothed` for a mixture, in closed form."""

    def term(own_variance: Array) -> list[Array]:
        total = variance + own_variance
        scale = 1 / jnp.sqrt(total)
        z = stored(mean * scale)
        density = stored(bell(z))
        step = erf_value(z, 1 - math.sqrt(2 * math.pi) * density) / 2
        ramps = [mean * step + total * scale * density, step]
        for n, polynomial in enumerate(hermite(-z, count + len(mixture.shape))):
            ramps.append(polynomial * density * scale ** (n + 1))
        return [
            sum(c * ramps[n + order] for order, c in enumerate(mixture.shape) if c)
            for n in range(count)
        ]

    values = over_terms(mixture, term)
    line = [mixture.offset + mixture.slope * mean, mixture.slope]
    return [value + line[n] if n < 2 else value for n, value in enumerate(values)]


def over_terms(mixture: Mixture, term: Callable[[Any], T]) -> T:
    """Σₜ weightₜ term(varianceₜ)."""
    if len(mixture.weights) == 1:
        values = term(max(mixture.variances[0], LEAST_VARIANCE))
        return jax.tree.map(lambda value: mixture.weights[0] * value, values)
    weights, variances = jnp.asarray(mixture.weights), jnp.asarray(mixture.variances)

    def add(turn: Array, sums: T) -> T:
        return jax.tree.map(lambda old, new: old + weights[turn] * new, sums, term(variances[turn]))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, variances[0]))
    return jax.lax.fori_loop(0, len(weights), add, zeros)
