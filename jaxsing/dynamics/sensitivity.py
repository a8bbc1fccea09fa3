"""How a run answers a small change in its start or its problem.

Forward mode walks the steps of its track, and reverse mode walks their transposes backward.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import Problem
from jaxsing.dynamics.radau import Path, radau_steps
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.track import BATCH, Steps, Track, recall
from jaxsing.landscape.base import Weights

T = TypeVar("T")


_BATCH_ENTRIES = 2**17  # Steps are prepared together, while their Jacobians are this small in all.


class Change(NamedTuple):
    """A tangent, with `None` for whatever stays the same."""

    problem: Problem
    rates: Float[Array, " 2"] | None
    weights: Weights | None


def respond(kind: type[Rule], track: Track, times: Float[Array, " times"], change: Change) -> Path:
    """δθ at `times`, which count from the start of the track. It is linear in `change`.

    At a time that the track did not reach it is NaN, but only for a change, or in reverse mode a
    cotangent, that is not zero. So a run that fails spoils no derivative that does not involve it.
    """
    reached = (times <= track.end.t) & (track.state.failed == 0)
    at_once = (times <= 0)[:, None, None]
    still = jnp.zeros_like(track.state.weights)
    nothing = jnp.zeros((len(times), *still.shape))
    given = (change[:2], still if change.weights is None else change.weights)
    no_change = jax.tree.map(jnp.zeros_like, given)

    def forward(causes: Any, shift: Weights) -> Path:
        def visit(steps: Steps, carry: tuple[Weights, Path]) -> tuple[Weights, Path]:
            shift, seen = radau_steps(kind, track, steps, times)(causes, carry[0])
            return shift, carry[1] + seen

        start = (shift, jnp.where(at_once, shift[None], nothing))
        path = _walk(kind, track, visit, start, backward=False)[1]
        spoiled = jnp.where(_is_zero((causes, shift)), 0.0, jnp.nan)
        return jnp.where(reached[:, None, None], path, spoiled)

    def backward(wanted: Path) -> tuple[Any, Weights]:
        def visit(steps: Steps, carry: tuple[Any, Weights]) -> tuple[Any, Weights]:
            transposed = jax.vjp(radau_steps(kind, track, steps, times), *no_change)[1]
            causes, shift = transposed((carry[1], wanted))
            return jax.tree.map(jnp.add, carry[0], causes), shift

        causes, shift = _walk(kind, track, visit, no_change, backward=True)
        sound = _is_zero(jnp.where(reached[:, None, None], 0.0, wanted))
        found = (causes, shift + jnp.where(at_once, wanted, 0.0).sum(0))
        return jax.tree.map(lambda leaf: jnp.where(sound, leaf, jnp.nan), found)

    # This is JAX's public way to give a linear map its own transpose that also works under vmap.
    # The operator itself would serve only for second derivatives, which `first_order` refuses.
    both, split = ravel_pytree((given, nothing))
    both = jax.lax.custom_linear_solve(
        lambda both: both,
        both,
        lambda _, both: ravel_pytree((no_change, forward(*split(both)[0])))[0],
        lambda _, both: ravel_pytree((backward(split(both)[1]), nothing))[0],
        symmetric=True,
    )
    return split(both)[1]


def _is_zero(tree: Any) -> Array:
    return jnp.array([(leaf == 0).all() for leaf in jax.tree.leaves(tree)]).all()


def _walk(
    kind: type[Rule], track: Track, visit: Callable[[Steps, T], T], carry: T, *, backward: bool
) -> T:
    """Visit all the steps, a batch at a time."""
    size = min(BATCH, 2 ** int(np.log2(max(_BATCH_ENTRIES / track.state.weights.size**2, 1))))

    def each(count: Array, body: Callable[[Array, T], T], carry: T) -> T:
        return jax.lax.fori_loop(
            0, count, lambda turn, old: body(count - 1 - turn if backward else turn, old), carry
        )

    def stretch(index: Array, carry: T) -> T:
        steps = recall(kind, track, index)

        def batch(number: Array, carry: T) -> T:
            some = jax.tree.map(lambda a: a.reshape(-1, size, *a.shape[1:])[number], steps)
            return visit(some, carry)

        return each(-(-(steps.length > 0).sum() // size), batch, carry)

    return each(track.stretches, stretch, carry)
