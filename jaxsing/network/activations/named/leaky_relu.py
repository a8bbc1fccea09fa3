"""max(a, 0.01 a)."""

import jax

from jaxsing.network.activations.definition import Definition, leaky

DEFINITION = Definition(jax.nn.leaky_relu, averages=leaky(0.01))
