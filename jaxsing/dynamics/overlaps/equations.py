"""The equations of Saad and Solla, "On-line learning in soft committee machines".

Let e be the error of the output, noise included. A step of size η on one sample moves Jᵢ by
−η wᵢ e φ′(Jᵢ·x) x. With many inputs ‖x‖² = n, and on the time axis t = η · steps

    dRᵢₘ/dt = −tₘ·∂L/∂Jᵢ        dwᵢ/dt = −∂L/∂wᵢ
    dQᵢⱼ/dt = −Jⱼ·∂L/∂Jᵢ − Jᵢ·∂L/∂Jⱼ + η n wᵢ wⱼ ⟨e² φ′(Jᵢ·x) φ′(Jⱼ·x)⟩.

The last term is the η² term of the paper, whose time axis counts samples. It is called the
diffusion here, and the rest is the drift.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.overlaps.state import Widths, places
from jaxsing.landscape import erf

Overlaps = Float[Array, "K+M K+M"]
Entries = Float[Array, " entries"]


class Strengths(NamedTuple):
    """The coefficients of the equations. They are passed as one array, which is quicker."""

    inner: Any  # The two rates, as shares of the larger.
    outer: Any
    diffusion: Any  # η n, if the inner rate is the larger.
    variance: Any  # Of the noise.


@functools.partial(jax.jit, static_argnums=0)
def velocity(widths: Widths, vector: Entries, strengths: Array) -> Float[Array, " moving"]:
    """The time derivative of the student's entries."""
    scale = Strengths(*strengths)
    spread = jax.vmap(lambda i, j: _diffusion(widths, vector, scale, i, j))(*_pairs(widths))
    return _drift(widths, vector, scale).at[: widths.pairs].add(spread)


@functools.partial(jax.jit, static_argnums=0)
def jacobian(widths: Widths, vector: Entries, strengths: Array) -> Float[Array, "moving moving"]:
    """The derivative of `velocity` in the student's entries."""
    drift, diffusion = _slopes(widths, vector, Strengths(*strengths), widths.moving)
    return drift.at[: widths.pairs].add(diffusion)


@functools.partial(jax.jit, static_argnums=0)
def slopes_in_q(
    widths: Widths, vector: Entries
) -> tuple[Float[Array, "moving pairs"], Float[Array, "pairs pairs"]]:
    """The derivatives in Q of the drift and of the diffusion, each at a strength of 1."""
    return _slopes(widths, vector, Strengths(1, 0, 1, 0), widths.pairs)


@functools.partial(jax.jit, static_argnums=0)
def loss(widths: Widths, vector: Entries) -> Float[Array, ""]:
    """Half the mean squared error, without the noise."""
    return jnp.maximum(_mean_square(*_network(widths, vector)) / 2, 0)


def _slopes(widths: Widths, vector: Entries, scale: Strengths, count: int) -> tuple[Array, Array]:
    """Of the drift and of the diffusion, in the first `count` entries."""
    varied, held = jnp.split(vector, [count])

    def drift(varied: Array) -> Array:
        return _drift(widths, jnp.concatenate([varied, held]), scale)

    def diffusion(varied: Array, i: Array, j: Array) -> Array:
        return _diffusion(widths, jnp.concatenate([varied, held]), scale, i, j)

    # In reverse mode a row of the diffusion costs (K + M)², as the term itself does.
    rows = jax.vmap(jax.grad(diffusion), (None, 0, 0))(varied, *_pairs(widths))
    return jax.lax.map(jax.linearize(drift, varied)[1], jnp.eye(count)).T, rows


def _drift(widths: Widths, vector: Entries, scale: Strengths) -> Float[Array, " moving"]:
    k, (overlaps, signed) = widths.student, _network(widths, vector)
    pairs = _pair_up(overlaps, k)
    inner = -scale.inner * signed[:k, None] * erf.slope(pairs, signed)
    outer = -scale.outer * (erf.value(pairs) @ signed)
    own = inner[:, :k] + inner[:, :k].T
    return jnp.concatenate([own[_pairs(widths)], inner[:, k:].ravel(), outer])


def _diffusion(widths: Widths, vector: Entries, scale: Strengths, i: Array, j: Array) -> Array:
    """The η² term of Qᵢⱼ: the paper's sum over I4, and the noise term.

    φ′(a) = √(2/π) exp(−a²/2), so each factor φ′ turns the Gaussian into a narrower one. What is
    left to average is e², which is the kernel again on the narrowed overlaps.
    """
    overlaps, signed = _network(widths, vector)
    weight = scale.diffusion * 2 / math.pi
    for unit in (i, j):
        row = overlaps[unit]
        weight *= signed[unit] / jnp.sqrt(1 + row[unit])
        overlaps -= jnp.outer(row, row) / (1 + row[unit])
    return weight * (_mean_square(overlaps, signed) + scale.variance)


def _network(widths: Widths, vector: Entries) -> tuple[Overlaps, Float[Array, " K+M"]]:
    """Student and teacher as one network, whose output is the error."""
    overlaps, outer = places(widths)
    return vector[overlaps], vector[outer] * np.repeat([1.0, -1.0], widths)


def _mean_square(overlaps: Overlaps, signed: Float[Array, " K+M"]) -> Array:
    return (jnp.outer(signed, signed) * erf.value(_pair_up(overlaps, len(signed)))).sum()


def _pair_up(overlaps: Overlaps, count: int) -> erf.Pairs:
    """The first `count` units paired with all, as by `erf.pair_up`.

    A vector is given by its overlaps with all units, in place of its components. The kernel's
    slopes are linear in the vectors, so they come out in the same form.
    """
    shrink = 1 / jnp.sqrt(1 + jnp.diagonal(overlaps))
    direction = shrink[:, None] * overlaps
    own = erf.Units(shrink[:count], direction[:count])
    sine = own.direction * shrink[None]
    cosine = jnp.sqrt((1 - sine) * (1 + sine))
    across = direction[None] - sine[:, :, None] * own.direction[:, None]
    return erf.Pairs(own, sine, cosine, 1 / cosine, across)


def _pairs(widths: Widths) -> tuple[np.ndarray, ...]:
    return np.triu_indices(widths.student)
