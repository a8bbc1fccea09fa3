"""One step of the Rosenbrock method Rodas5P. It serves both `flow` and `sweep`."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics import tableau
from jaxsing.dynamics.rules.base import Motion, Rule
from jaxsing.landscape.base import PerLane, Weights
from jaxsing.landscape.lanes import put, repeat, shared, stored, total
from jaxsing.singular.ties import enforce

# Beside a saddle, a departure too small for the error estimate to see still sets the time of
# escape. A step of 1.5 e-foldings grows it correctly to 0.2%. One of 3 flips its sign, and
# much longer ones damp it, which would leave the run on the saddle for ever.
_MOST_E_FOLDINGS = 1.5

_STAGES = len(tableau.A) + 1
_A, _C = (
    np.array([row + (0.0,) * (_STAGES - 1 - len(row)) for row in table])
    for table in (tableau.A, tableau.C)
)


class Step(NamedTuple):
    """A trial step, with the motion where it began."""

    weights: Weights
    error: Weights  # Infinite where the step is too long for an unstable direction.
    stages: Float[Array, "8 k n+1 *lanes"]
    start: Motion


def rosenbrock_step(rule: Rule, weights: Weights, length: PerLane) -> Step:
    """Advance by `length` in time, with one factorisation for all eight stages."""
    per_time = stored(1 / length)
    here = rule.linearise(weights, per_time / tableau.GAMMA)
    weights = here.motion.weights
    tame = here.grows_slower_than(per_time * _MOST_E_FOLDINGS)

    def combine(coefficients: Array | np.ndarray, stages: Array) -> Weights:
        return total(shared(coefficients, weights.ndim) * stages[:-1], 0)

    def next_stage(row: Array, stages: Array) -> Array:
        point = stored(weights + combine(jnp.asarray(_A)[row], stages))
        memory = per_time[None, None] * combine(jnp.asarray(_C)[row], stages)
        return put(stages, here.solve(rule.motion(point).velocity + memory), row + 1)

    stages = put(jnp.zeros((_STAGES, *weights.shape)), here.solve(here.motion.velocity), 0)
    stages = repeat(_STAGES - 1, next_stage, stages)
    arrival = enforce(rule.ties, weights + combine(_A[-1], stages) + stages[-1])
    return Step(arrival, jnp.where(tame[None, None], stages[-1], jnp.inf), stages, here.motion)
