"""a Φ(a), where Φ is the standard Gaussian's distribution function."""

import jax
from jaxtyping import Array

from jaxsing.network.activations.definition import Definition, Mixture


def gelu(a: Array) -> Array:
    """The exact GELU. JAX's default is an approximation."""
    return jax.nn.gelu(a, approximate=False)


# A smoothed ReLU is a Φ(a) + Φ′(a), and Φ′ is also its second derivative.
DEFINITION = Definition(gelu, averages=Mixture((1.0, 0.0, -1.0), (1.0,), (1.0,), slope=0.5))
