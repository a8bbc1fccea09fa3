"""max(a, 0)."""

import jax

from jaxsing.network.activations.definition import Definition, leaky

DEFINITION = Definition(jax.nn.relu, averages=leaky(0.0))
