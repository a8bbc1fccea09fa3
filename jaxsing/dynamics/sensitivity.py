"""How a run answers a small change in its start or its problem.

A change δθ obeys dδθ/dt = (∂f/∂θ) δθ + (∂f/∂α) δα, where f is the rule's field and α is all else
that it depends on. That is linear, so a step of Radau IIA, which is L-stable and of order 5, is
one linear system. Forward mode runs those steps, and reverse mode runs their transposes backward.
Differentiating the Rosenbrock step itself would cost several times as much.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import Problem, State
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.track import BATCH, NODES, Steps, Track, recall, untied
from jaxsing.landscape.base import Weights
from jaxsing.landscape.lanes import for_gpu

T = TypeVar("T")
Path = Float[Array, "times k n+1"]

# The cubic through the values at 0 and at the nodes: its coefficients, and its slopes at the nodes.
_CUBIC = np.linalg.inv(np.vander([0, *NODES], increasing=True))
_SLOPES = (np.vander(NODES, 3, increasing=True) * [1, 2, 3]) @ _CUBIC[1:]

_BATCH_ENTRIES = 2**17  # Steps are prepared together, while their Jacobians are this small in all.
_ONE_TILE = 48  # Above this size, `factorise` has loops that JAX cannot transpose.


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
            shift, seen = _advance(kind, track, steps, times)(causes, carry[0])
            return shift, carry[1] + seen

        start = (shift, jnp.where(at_once, shift[None], nothing))
        path = _walk(kind, track, visit, start, backward=False)[1]
        spoiled = jnp.where(_is_zero((causes, shift)), 0.0, jnp.nan)
        return jnp.where(reached[:, None, None], path, spoiled)

    def backward(wanted: Path) -> tuple[Any, Weights]:
        def visit(steps: Steps, carry: tuple[Any, Weights]) -> tuple[Any, Weights]:
            transposed = jax.vjp(_advance(kind, track, steps, times), *no_change)[1]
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


def along(function: Callable[..., T], values: tuple, tangents: tuple) -> T:
    """The derivative of `function` along `tangents`, which have `None` for what stays the same."""

    def moved(step: tuple) -> T:
        return function(*eqx.apply_updates(values, step))

    return jax.jvp(moved, (jax.tree.map(jnp.zeros_like, tangents),), (tangents,))[1]


@jax.custom_jvp
def first_order(values: T) -> T:
    """Mark the values that a derivative is taken at, so that a second one is not silently wrong."""
    return values


@first_order.defjvp
def _refuse(primals: tuple, tangents: tuple) -> Any:
    raise NotImplementedError("flow has first derivatives only; take differences of its gradient")


def reversible(function: Callable[..., T], state: State) -> Callable[..., T]:
    """`function` of a rule, in a form that reverse mode can go through at any size."""
    return for_gpu(function) if state.weights.size > _ONE_TILE else function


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


def _advance(
    kind: type[Rule], track: Track, steps: Steps, times: Array
) -> Callable[[Any, Weights], tuple[Weights, Path]]:
    """The linear map from δα and δθ before `steps` to δθ after them, and at any times in them."""
    state, count, size = track.state, len(steps.length), track.state.weights.size
    nodes, used = steps.nodes.reshape(-1, *state.weights.shape), steps.length > 0
    length = jnp.where(used, steps.length, 1.0)

    def field(problem: Problem, rates: Array, weights: Weights) -> Weights:
        return untied(kind, problem, state._replace(rates=rates)).motion(weights).velocity

    def fields(problem: Problem, rates: Array) -> Float[Array, "steps 3 p"]:
        return jax.vmap(field, (None, None, 0))(problem, rates, nodes).reshape(count, 3, size)

    jacobians = jax.vmap(jax.jacfwd(field, 2), (None, None, 0))(track.problem, state.rates, nodes)
    own = (length * used)[:, None, None, None, None] * jacobians.reshape(count, 3, size, 1, size)
    own *= np.eye(3)[None, :, None, :, None]
    system = np.kron(_SLOPES[:, 1:], np.eye(size))[None] - own.reshape(count, 3 * size, -1)
    factors, _, order = jax.lax.linalg.lu(system)

    index = jnp.minimum((times[:, None] > steps.end[None]).sum(1), count - 1)
    inside = (times > steps.start[index]) & (times <= steps.end[index])
    share = jnp.where(inside, (times - steps.start[index]) / length[index], 0.0)
    cubic = jnp.vander(share, 4, increasing=True) @ _CUBIC

    def step(shift: Array, known: tuple) -> tuple[Array, Array]:
        factors, order, push, buried = known
        right = (push - _SLOPES[:, :1] * shift[None]).reshape(-1, 1)[order]
        solve = jax.lax.linalg.triangular_solve
        right = solve(factors, right, left_side=True, lower=True, unit_diagonal=True)
        values = solve(factors, right, left_side=True).reshape(3, size)
        # A ReLU unit that dies forgets where it came from. The other weights' field has no jump.
        return jnp.where(buried, 0.0, values[-1]), jnp.concatenate([shift[None], values])

    def advance(causes: Any, shift: Weights) -> tuple[Weights, Path]:
        push = along(reversible(fields, state), (track.problem, state.rates), causes)
        push = (length * used)[:, None, None] * push
        known = (factors, order, push, steps.buried.reshape(count, size))
        after, values = jax.lax.scan(step, shift.ravel(), known)
        seen = (cubic[:, :, None] * values[index]).sum(1)
        seen = jnp.where(inside[:, None], seen, 0.0)
        return after.reshape(shift.shape), seen.reshape(len(times), *shift.shape)

    return advance
