"""What a kernel is given and what it gives.

Two units have the drives u and v, which are jointly Gaussian. A kernel gives the *table*

    S[a, α, β] = ⟨Dᵅ φ⁽ᵃ⁾(u) ψ⁽ᵝ⁾(v)⟩        D = ∂/∂u + κ ∂/∂v,

from which Stein's lemma gives every average that a gradient or a Hessian needs, whatever the
constant κ. Derivatives in u and v apart are huge for large, nearly parallel units, and cancel.
So κ takes out of v the part that follows u, and the *rest* is v − κu.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Entry = tuple[int, int, int]  # a, α, β
Table = dict[Entry, Float[Array, "i j *lanes"]]


class Drives(NamedTuple):
    """The joint distribution of u and v for each unit i of one set and each unit j of another."""

    mean: Float[Array, "i 1 *lanes"]
    variance: Float[Array, "i 1 *lanes"]
    other_mean: Float[Array, "1 j *lanes"]
    other_variance: Float[Array, "1 j *lanes"]
    shear: Float[Array, "i j *lanes"]  # κ, which has no derivative.
    rest_covariance: Float[Array, "i j *lanes"]  # With u.
    rest_variance: Float[Array, "i j *lanes"]

    @property
    def covariance(self) -> Float[Array, "i j *lanes"]:
        """Of u and v."""
        return self.rest_covariance + self.shear * self.variance


def derivatives(function: Callable[[Array], Array], a: Array, count: int) -> list[Array]:
    """The first `count` of f(a), f′(a), f″(a), ... for a function that acts on each entry."""

    def up_to(order: int, a: Array) -> list[Array]:
        if not order:
            return [function(a)]
        values, slopes = jax.jvp(lambda a: up_to(order - 1, a), (a,), (jnp.ones_like(a),))
        return [*values, slopes[-1]]

    return up_to(count - 1, a)


def hermite(z: Array, count: int) -> list[Array]:
    """The first `count` of 1, z, z² − 1, ..., for which ⟨f⁽ⁿ⁾(z)⟩ = ⟨Heₙ(z) f(z)⟩."""
    values = [jnp.ones_like(z), z]
    for n in range(1, count - 1):
        values.append(z * values[n] - n * values[n - 1])
    return values[:count]
