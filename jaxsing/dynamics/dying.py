"""A ReLU unit can shrink to zero in a finite time, and there the field jumps.

The smaller such a unit is, the faster it turns. So its error is measured against its own length,
and it is followed almost to zero. No step could land on that point, so it is then put there. Its
gradient is zero, and it stays dead.
"""

import jax.numpy as jnp

from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import stored, total
from jaxsing.network.form import Form

_VANISHED = 1e-10  # ‖Jᵢ‖ over ‖wᵢ‖.
_SMALLEST = 1e-12  # A unit whose output weight shrinks as well never reaches zero.


def magnify(form: Form, weights: Weights, error: Weights) -> Weights:
    """The error of a step from `weights`, as it is to be held to the tolerance."""
    if not form.rescales:
        return error
    length = stored(jnp.sqrt(total(weights[:, : -form.outputs] ** 2, 1)).clip(_SMALLEST, 1))
    return jnp.where(form.is_outer(error), error, error / length[:, None])


def bury(form: Form, old: Weights, new: Weights) -> Weights:
    """The weights after a step, with the units that die in it at zero."""
    if not form.rescales:
        return new
    m = form.outputs
    before, after = (total(rows[:, :-m] ** 2, 1) for rows in (old, new))
    dies = stored((after < before) & (after < _VANISHED**2 * total(new[:, -m:] ** 2, 1)))
    return jnp.where(dies[:, None] & ~form.is_outer(new), 0.0, new)
