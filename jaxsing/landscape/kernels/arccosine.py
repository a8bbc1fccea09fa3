"""The table of two mixtures without biases, in closed form.

Each term of a mixture is a derivative of h(a) = |a|/2, at a drive whose variance the term adds
to. With variances V and W, covariance C, Δ = VW − C² and sin θ = C/√(VW),

    2π ⟨h h⟩ = √Δ + Cθ        2π ⟨h′ h′⟩ = θ,

and all else follows from h″ being a point mass. Δ is a sum of positive terms here, so large and
nearly parallel weights lose no accuracy.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.landscape.base import lifted
from jaxsing.landscape.erf import angle_of
from jaxsing.landscape.kernels.pairs import Drives, Entry, Table
from jaxsing.landscape.kernels.smoothing import summer
from jaxsing.landscape.lanes import stored
from jaxsing.network.activations.definition import Mixture


def table(first: Mixture, second: Mixture, entries: tuple[Entry, ...], drives: Drives) -> Table:
    """The entries."""
    covariance = stored(drives.covariance)
    area = stored(lifted(drives.variance * drives.rest_variance - drives.rest_covariance**2))
    over_own, over_other = summer(first, drives.variance), summer(second, drives.other_variance)

    def with_term(own: Any, scale: Array) -> Table:
        variance = drives.variance + own
        # Each term has a κ of its own, C/V. This is what the common κ has beyond it.
        excess = (drives.shear * own - drives.rest_covariance) * scale**2

        def with_both(other: Any, other_scale: Array) -> Table:
            square = area + own * drives.other_variance + other * variance
            ramps = _ramps(scale, other_scale, covariance, square)
            return {
                (a, alpha, beta): _combine(
                    (c * d / (2 * math.pi), ramps(a + m, alpha, beta + n))
                    for m, c in enumerate(first.shape)
                    for n, d in enumerate(second.shape)
                    if c and d
                )
                for a, alpha, beta in needed
            }

        sums = over_other(with_both)
        return {entry: _sheared(lambda *at: sums[at], excess, *entry) for entry in entries}

    needed = {(a, alpha - r, beta + r) for a, alpha, beta in entries for r in range(alpha + 1)}
    curved = over_own(with_term)
    straight = _straight_parts(
        first, _centred(first, over_own), second, _centred(second, over_other), covariance
    )

    def entry_at(entry: Entry) -> Array:
        lines = _sheared(lambda a, alpha, beta: straight(a + alpha, beta), drives.shear, *entry)
        value = _combine([(1, curved[entry]), (1, lines)])
        return jnp.broadcast_to(0.0 if value is None else value, covariance.shape)

    return {entry: entry_at(entry) for entry in entries}


def _ramps(scale: Array, other_scale: Array, covariance: Array, square: Array) -> Callable:
    """(m, α, n) ↦ 2π ⟨Dᵅ h⁽ᵐ⁾ h⁽ⁿ⁾⟩ with κ = C/V, from 1/√V, 1/√W, C and Δ."""
    inverse_root = stored(1 / jnp.sqrt(square))
    root, both = square * inverse_root, scale * other_scale
    angle = stored(angle_of(covariance * both, root * both))
    shear, other_shear = covariance * scale**2, covariance * other_scale**2

    def at_mass(scale: Array, along: int, order: int) -> Array | None:
        """One drive is at the point mass, and the other has the variance Δ·scale² there."""
        if along % 2 or order % 2:
            return None
        power = inverse_root ** (order - 1) if order else root
        return _at_zero(along + 2) * _at_zero(order) * scale ** (along + 2 - order) * power

    @functools.cache
    def ramps(m: int, alpha: int, n: int) -> Array | None:
        if (m + alpha + n) % 2:
            return None
        if m > 2:
            return _combine([(1, ramps(m - 1, alpha + 1, n)), (-shear, ramps(m - 1, alpha, n + 1))])
        if m == 2:
            return at_mass(scale, alpha, n)
        if n >= 2:
            return mirrored(m, alpha, n, 0)
        if alpha:
            return _combine([(1, ramps(m + 1, alpha - 1, n)), (shear, ramps(m, alpha - 1, n + 1))])
        return angle if m else root + covariance * angle

    @functools.cache
    def mirrored(m: int, alpha: int, n: int, gamma: int) -> Array | None:
        """The same after γ times E = ∂/∂v + (C/W) ∂/∂u, in which D = cos²θ ∂/∂u + κ E."""
        if alpha:
            by_u, by_e = mirrored(m + 1, alpha - 1, n, gamma), mirrored(m, alpha - 1, n, gamma + 1)
            return _combine([(square * both**2, by_u), (shear, by_e)])
        if n > 2:
            by_u, by_e = mirrored(m + 1, 0, n - 1, gamma), mirrored(m, 0, n - 1, gamma + 1)
            return _combine([(-other_shear, by_u), (1, by_e)])
        return at_mass(other_scale, gamma, m)

    return ramps


def _straight_parts(
    first: Mixture, own: Callable, second: Mixture, other: Callable, covariance: Array
) -> Callable:
    """(m, n) ↦ what the offsets and the slopes add to ⟨φ⁽ᵐ⁾ ψ⁽ⁿ⁾⟩."""

    def whole(n: int) -> Any:
        line = (second.offset, second.slope)[n] if n < 2 else 0.0
        return _combine([(1, other(n)), (1, line or None)])

    def with_line(line: Mixture, order: int, partner: Callable, n: int) -> Any:
        if order:
            return _combine([(line.slope, partner(n))]) if order == 1 and line.slope else None
        # ⟨u ψ(v)⟩ = C ⟨ψ′(v)⟩, by Stein's lemma.
        terms: list[Any] = [(line.offset, 1, n), (line.slope, covariance, n + 1)]
        return _combine((c * factor, partner(at)) for c, factor, at in terms if c)

    return lambda m, n: _combine(
        [(1, with_line(first, m, whole, n)), (1, with_line(second, n, own, m))]
    )


def _centred(mixture: Mixture, over_terms: Callable) -> Callable[[int], Array | None]:
    """n ↦ ⟨φ⁽ⁿ⁾⟩ at mean zero, without the offset and the slope."""

    def term(n: int, _: Any, scale: Array) -> Array | None:
        return _combine(
            (c * _at_zero(order) / math.sqrt(2 * math.pi), scale ** (order - 1))
            for order, c in enumerate(mixture.shape, n)
            if c and order % 2 == 0
        )

    return functools.cache(lambda n: stored(over_terms(functools.partial(term, n))))


def _sheared(entry: Callable, by: Array, a: int, alpha: int, beta: int) -> Any:
    """An entry of the table whose κ is greater `by` this much."""
    return _combine(
        (math.comb(alpha, r) * by**r, entry(a, alpha - r, beta + r)) for r in range(alpha + 1)
    )


def _at_zero(order: int) -> int:
    """√(2π) ⟨h⁽ᵒʳᵈᵉʳ⁾(z)⟩ for an even order: 1, 1, −1, 3, −15, ..."""
    return math.prod(range(-1, 2 - order, -2))


def _combine(terms: Iterable[tuple[Any, Any]]) -> Any:
    """Σ factor·value. A value that parity makes zero is None, and costs nothing."""
    products = [factor * value for factor, value in terms if value is not None]
    return sum(products[1:], products[0]) if products else None
