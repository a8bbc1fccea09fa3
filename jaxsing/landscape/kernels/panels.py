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
_RATIO = 3.0  # Of the distances from a feature to the two ends of a panel.
_MOST_PANELS = 256


class Feature(NamedTuple):
    """Where a function turns. A kink has no width and no reach."""

    centre: Any
    width: Any  # That of a Gaussian which is as hard to integrate.
    reach: Any  # Further from the centre, the function is a straight line.

    def along(self, mean: Array, slope: Array) -> "Feature":
        """The feature of z ↦ f(mean + slope·z)."""
        slope = jnp.where(jnp.abs(slope) < 1e-100, 1e-100, slope)
        size = jnp.abs(slope)
        return Feature((self.centre - mean) / slope, self.width / size, self.reach / size)


def bell(z: Array) -> Array:
    """The standard Gaussian's density."""
    return jnp.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def panel_length(distance: Any, width: Any, xp: Any = jnp) -> Any:
    """The longest panel that can start this far past the centre of a feature."""
    graded = xp.maximum(distance * (_RATIO - 1), distance * (1 / _RATIO - 1))
    return xp.maximum(graded, _WIDTHS_IN_PANEL * width)


def average(integrand: Callable[[Array], T], features: Sequence[Feature]) -> T:
    """⟨integrand(z)⟩, with a rule of its own for each entry of the features' arrays."""
    features = stored(features)
    start = jnp.full(jnp.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(features))), -EDGE)

    def add_panel(state: tuple[Array, Array, T]) -> tuple[Array, Array, T]:
        count, start, sums = state
        end = stored(_panel_end(start, features))

        def add_node(node: Array, sums: T) -> T:
            z = stored(start + (end - start) * jnp.asarray(NODES)[node])
            weight = stored((end - start) * jnp.asarray(WEIGHTS)[node] * bell(z))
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
    for centre, width, reach in features:
        before, after = start < centre - reach, start >= centre + reach
        sharpness += jnp.where(before | after, 0, panel_length(start - centre, width) ** -2)
        stop = jnp.where(before, jnp.minimum(stop, centre - reach), stop)
    return jnp.minimum(start + 1 / jnp.sqrt(sharpness), stop)
