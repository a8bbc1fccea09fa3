"""1/(1 + exp(−a))."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsing.network.activations.definition import STEP, Definition, Mixture
from jaxsing.network.elementary import exp2m1

# The logistic distribution is a mixture of centred Gaussians. These are a minimax fit of it,
# which gives the sigmoid to 3e-13, its integral to 1e-12, and two derivatives to 4e-12.
_TERMS = (
    (1.0201800902126482e-05, 0.3194312843318902),
    (0.0005587917278721819, 0.459073761406593),
    (0.006815394972791086, 0.6420223010634705),
    (0.034563740599286005, 0.8915877385012301),
    (0.09604220793130287, 1.2379544063327699),
    (0.17137562567872938, 1.7234871793005049),
    (0.21695825916154307, 2.4083341241238516),
    (0.20654388252660943, 3.377186401857617),
    (0.15034449202282998, 4.746947804411536),
    (0.08085633365797618, 6.677721421000879),
    (0.029286705372508035, 9.39687350519261),
    (0.006084158088284487, 13.252707710072022),
    (0.0005486696733408499, 18.853249234633417),
    (1.1536786024280045e-05, 27.61586812167247),
)
WEIGHTS, VARIANCES = zip(*_TERMS, strict=True)


def _value_and_slope(a: Array) -> tuple[Array, Array]:
    # The limit keeps the square finite, which a second derivative needs.
    value = 1 / (2 + exp2m1(jnp.clip(a / -math.log(2), -500, 500)))
    return value, value * (1 - value)


DEFINITION = Definition(
    jax.nn.sigmoid, _value_and_slope, Mixture(STEP, WEIGHTS, VARIANCES, offset=0.5)
)
