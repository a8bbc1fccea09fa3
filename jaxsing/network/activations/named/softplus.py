"""log(1 + exp a), whose derivative is the sigmoid."""

import jax

from jaxsing.network.activations.definition import Definition

DEFINITION = Definition(jax.nn.softplus)
