"""Averages over a standard Gaussian z, on Gauss–Legendre panels that follow the integrand.

A unit of large norm turns within a short stretch of z. Panels shrink geometrically as they near
such a feature, so their number grows at most as the logarithm of the norm.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.landscape.lanes import stored

T = TypeVar("T")

NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
EDGE = 9.0  # The Gaussian holds 2e-19 beyond ±EDGE.
_WIDTHS_IN_PANEL = 4.0
_MOST_PANELS = 1024


class Feature(NamedTuple):
    """Where a function turns. A kink has no width and no reach."""

    width: Any  # That of a Gaussian which is as hard to integrate.
    reach: Any = 1e100  # Further from the centre, the function is a straight line.
    ratio: Any = 3.0  # Of the distances from the centre to the two ends of a panel.
    centre: Any = 0.0

    def along(self, mean: Array, slope: Array) -> "Feature":
        """The feature of z ↦ f(mean + slope·z)."""
        slope = jnp.where(jnp.abs(slope) < 1e-100, 1e-100, slope)
        size = jnp.abs(slope)
        return Feature(
            self.width / size, self.reach / size, self.ratio, (self.centre - mean) / slope
        )

    def blurred(self, variance: Array) -> "Feature":
        """The feature of a ↦ ⟨f(a + √variance·z)⟩."""
        width, reach = self.width**2 + variance, self.reach**2 + EDGE**2 * variance
        return self._replace(width=jnp.sqrt(width), reach=jnp.sqrt(reach))

    def panel_length(self, start: Any, xp: Any = jnp) -> Any:
        """The longest panel that can start here."""
        past = start - self.centre
        graded = xp.maximum(past * (self.ratio - 1), past * (1 / self.ratio - 1))
        return xp.maximum(graded, _WIDTHS_IN_PANEL * self.width)


def at(array: Any, turn: Array) -> Array:
    """`array[turn]` in a loop, without the test for a negative index."""
    return jax.lax.dynamic_index_in_dim(array, turn, keepdims=False, allow_negative_indices=False)


def bell(z: Array) -> Array:
    """The standard Gaussian's density."""
    return jnp.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def average(integrand: Callable[[Array], T], features: Sequence[Feature]) -> T:
    """⟨integrand(z)⟩, with a rule of its own for each entry of the features' arrays."""
    features = stored(jax.tree.map(jnp.asarray, features))
    integrand = jax.jit(integrand, inline=True)  # So that it is traced once.
    start = jnp.full(jnp.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(features))), -EDGE)

    def add_panel(state: tuple[Array, Array, T]) -> tuple[Array, Array, T]:
        count, start, sums = state
        end = stored(_panel_end(start, features))

        def add_node(node: Array, sums: T) -> T:
            z = stored(start + (end - start) * at(NODES, node))
            weight = stored((end - start) * at(WEIGHTS, node) * bell(z))
            return jax.tree.map(lambda old, new: old + weight * new, sums, integrand(z))

        # A panel is summed by itself, which keeps the rounding from growing with their number.
        panel = jax.lax.fori_loop(0, len(NODES), add_node, zeros)
        return count + 1, end, jax.tree.map(jnp.add, sums, panel)

    zeros = jax.tree.map(lambda _: jnp.zeros_like(start), jax.eval_shape(integrand, start))
    _, end, sums = jax.lax.while_loop(
        lambda state: (state[0] < _MOST_PANELS) & (state[1] < EDGE).any(),
        add_panel,
        (jnp.zeros((), int), start, zeros),
    )
    return jax.tree.map(lambda value: jnp.where(end >= EDGE, value, jnp.nan), sums)


def _panel_end(start: Array, features: Sequence[Feature]) -> Array:
    # A product of Gaussians is a Gaussian, in which the inverse squares of their widths add.
    sharpness, stop = jnp.full_like(start, _WIDTHS_IN_PANEL**-2), jnp.full_like(start, EDGE)
    for feature in features:
        first, last = feature.centre - feature.reach, feature.centre + feature.reach
        sharpness += jnp.where(
            (start < first) | (start >= last), 0, feature.panel_length(start) ** -2
        )
        stop = jnp.where(start < first, jnp.minimum(stop, first), stop)
    return jnp.minimum(start + 1 / jnp.sqrt(sharpness), stop)
