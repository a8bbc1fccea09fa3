"""A ReLU unit can shrink to zero in a finite time, and there the field jumps.

No step could land on that point, so a unit that comes within the tolerance is put there. Its
gradient is then zero, and it stays dead.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import stored, total
from jaxsing.network.form import Form

_TOLERANCES = 30.0  # Steps across zero pass the test of their error from about this close.
_LOPSIDED = 1e-2  # Of the output weight. If that shrinks as well, zero is never reached.


def bury(form: Form, old: Weights, new: Weights, tol: Float[Array, "1 width *lanes"]) -> Weights:
    """The weights after a step, with the units that die in it at zero."""
    if not form.rescales:
        return new
    m = form.outputs
    before, after = (total(rows[:, :-m] ** 2, 1) for rows in (old, new))
    close = total((new / tol)[:, :-m] ** 2, 1) < _TOLERANCES**2
    dies = stored(close & (after < before) & (after < _LOPSIDED**2 * total(new[:, -m:] ** 2, 1)))
    return jnp.where(dies[:, None] & ~form.is_outer(new), 0.0, new)
