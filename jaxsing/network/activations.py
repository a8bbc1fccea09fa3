"""The activations that a network can name."""

import math
from collections.abc import Callable

import jax
from jaxtyping import Array, Float


def erf(a: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The paper's activation, erf(a / √2)."""
    return jax.scipy.special.erf(a / math.sqrt(2))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"erf": erf}
