"""A user's optimiser: one from optax that is already built, or a function from the rate to one."""

from typing import Any

import jax
import jax.numpy as jnp

# Some of optax's schedules look at the value of the rate. If it is traced, they raise these.
RATE_NOT_KNOWN = (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError)


def is_built(optimizer: Any) -> bool:
    """Whether it already holds its rate."""
    return hasattr(optimizer, "init") and hasattr(optimizer, "update")


def refuse_second_rate(optimizer: Any, rate: Any) -> None:
    """Stop if a rate was given that the optimiser would ignore."""
    if is_built(optimizer) and rate is not None:
        raise ValueError(
            "rate cannot change an optimizer that is already built; "
            "pass a function of the rate instead, as in optimizer=optax.adam"
        )


def built(optimizer: Any, rate: Any) -> Any:
    """The optimiser at this rate. Its `update` accepts what a line search needs."""
    import optax  # Not above, because it is slow to load.

    made = optimizer(rate) if callable(optimizer) else optimizer
    if not is_built(made):
        raise TypeError(
            "optimizer must be an optax optimiser, or a function from the rate to one, such as "
            f"optax.adam; got {made!r:.80}"
        )
    return optax.with_extra_args_support(made)


def in_types_of(later: Any, state: Any) -> Any:
    """Some states begin in single precision, and the state of a loop cannot change its type."""
    return jax.tree.map(lambda now, then: jnp.asarray(now, then.dtype), state, later)
