"""Functions of one network, applied to a batch."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax


def over_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of one network or point, and map it over its first argument's batch."""

    @eqx.filter_jit
    @functools.wraps(function)
    def evaluate(batch: Any, *shared: Any) -> Any:
        if batch.batch_shape:
            return jax.vmap(lambda member: evaluate(member, *shared))(batch)
        return function(batch, *shared)

    return evaluate
