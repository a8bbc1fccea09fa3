"""The averages ⟨φ⁽ⁿ⁾(u)⟩ of one unit."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import derivatives, hermite
from jaxsing.landscape.kernels.panels import EDGE, at, average, bell
from jaxsing.landscape.kernels.profile import LARGEST_DRIVE, Profile
from jaxsing.landscape.lanes import shared, stored
from jaxsing.network.activations import erf_value
from jaxsing.network.activations.definition import ClosedForm, Mixture

T = TypeVar("T")

_LEAST_VARIANCE = 1e-32  # Rounds off the kink of a unit of norm 1, by less than rounding does.


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def smoothed(profile: Profile, count: int, mean: Array, variance: Array) -> list[Array]:
    """⟨φ⁽ⁿ⁾(u)⟩ for each n below `count`. The mean and the variance have one shape."""
    return smoother(profile, count, variance)(mean)


def smoother(profile: Profile, count: int, variance: Array) -> Callable[[Array], list[Array]]:
    """`smoothed` as a function of the mean, for many calls and no derivatives."""
    averages = profile.averages
    if isinstance(averages, Mixture):
        return functools.partial(_of_mixture, averages, summer(averages, variance), count)
    if isinstance(averages, ClosedForm):
        return lambda mean: derivatives(lambda mean: averages.single(mean, variance), mean, count)
    return functools.partial(_by_quadrature, profile, count, variance)


def summer(mixture: Mixture, variance: Array) -> Callable[[Callable[[Any, Array], T]], T]:
    """A function that gives Σₜ weightₜ term(τₜ, 1/√(variance + τₜ)), for the mixture's own τₜ."""
    if len(mixture.weights) == 1:
        (weight,), own = mixture.weights, max(mixture.variances[0], _LEAST_VARIANCE)
        scale = stored(1 / jnp.sqrt(variance + own))
        return lambda term: jax.tree.map(lambda value: weight * value, term(own, scale))
    weights, variances = jnp.asarray(mixture.weights), jnp.asarray(mixture.variances)
    scales = stored(1 / jnp.sqrt(variance[None] + shared(variances, variance.ndim)))

    def over_terms(term: Callable[[Any, Array], T]) -> T:
        term = jax.jit(term, inline=True)  # So that it is traced once.

        def add(turn: Array, sums: T) -> T:
            weight, *arguments = stored([at(array, turn) for array in (weights, variances, scales)])
            return jax.tree.map(lambda old, new: old + weight * new, sums, term(*arguments))

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, variances[0], scales[0]))
        return jax.lax.fori_loop(0, len(weights), add, zeros)

    return over_terms


def _by_quadrature(profile: Profile, count: int, variance: Array, mean: Array) -> list[Array]:
    known = jnp.maximum((mean / (2 * EDGE)) ** 2, variance) <= LARGEST_DRIVE**2
    spread = jnp.sqrt(jnp.where(known, variance, jnp.nan))
    wide = spread > profile.feature.width
    scale = stored(1 / jnp.where(wide, spread, 1))

    def integrand(z: Array) -> list[Array]:
        # The derivatives of a wide unit are narrow and cancel, so they go to the Gaussian.
        values = derivatives(profile.function, mean + spread * z, count)
        return [
            jnp.where(wide, values[0] * polynomial * scale**n, values[n])
            for n, polynomial in enumerate(hermite(z, count))
        ]

    return average(integrand, [profile.feature.along(mean, spread)])


@smoothed.defjvp
def _heat_equation(profile: Profile, count: int, primals: Any, tangents: Any) -> Any:
    values, (mean, variance) = smoothed(profile, count + 2, *primals), tangents
    return values[:count], [
        values[n + 1] * mean + values[n + 2] / 2 * variance for n in range(count)
    ]


def _of_mixture(mixture: Mixture, over_terms: Callable, count: int, mean: Array) -> list[Array]:
    def term(_: Any, scale: Array) -> list[Any]:
        z = stored(mean * scale)
        density = stored(bell(z))
        step = erf_value(z, 1 - math.sqrt(2 * math.pi) * density) / 2
        ramps = [mean * step + density / scale, step]
        for n, polynomial in enumerate(hermite(-z, count + len(mixture.shape))):
            ramps.append(polynomial * density * scale ** (n + 1))
        return [
            sum(c * ramps[n + order] for order, c in enumerate(mixture.shape) if c)
            for n in range(count)
        ]

    values = over_terms(term)
    line = [mixture.offset + mixture.slope * mean, mixture.slope]
    return [value + line[n] if n < 2 else value for n, value in enumerate(values)]
