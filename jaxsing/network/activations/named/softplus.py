"""log(1 + exp a), whose derivative is the sigmoid."""

import jax

from jaxsing.network.activations.definition import RAMP, Definition, Mixture
from jaxsing.network.activations.named.sigmoid import VARIANCES, WEIGHTS

DEFINITION = Definition(jax.nn.softplus, averages=Mixture(RAMP, WEIGHTS, VARIANCES, slope=0.5))
