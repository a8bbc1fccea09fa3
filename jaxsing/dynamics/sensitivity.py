"""How a run answers a small change in its start or its problem.

A change δθ obeys dδθ/dt = (∂f/∂θ) δθ + (∂f/∂α) δα, where f is the rule's field and α is all else
that it depends on. That is linear, so a step of Radau IIA, which is L-stable and of order 5, is
one linear system. Forward mode runs those steps, and reverse mode runs their transposes backward.
Differentiating the Rosenbrock step itself would cost several times as much.
"""

import functools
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
from jaxsing.landscape.base import Matrix, Weights
from jaxsing.landscape.lanes import for_gpu

T = TypeVar("T")
Path = Float[Array, "times k n+1"]

# The cubic through the values at 0 and at the nodes: its coefficients, and its slopes at the nodes.
_CUBIC = np.linalg.inv(np.vander([0, *NODES], increasing=True))
_SLOPES = (np.vander(NODES, 3, increasing=True) * [1, 2, 3]) @ _CUBIC[1:]

_SHIFT = 4.0  # σ, which is well above the e-foldings of any instability in a step.
_NEARLY_FROZEN = 1e-60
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
    length = jnp.where(used, steps.length, steps.length[0])

    def fields(problem: Problem, rates: Array) -> Float[Array, "steps 3 p"]:
        rule = untied(kind, problem, state._replace(rates=rates))
        return jax.vmap(rule.motion)(nodes).velocity.reshape(count, 3, size)

    # A rule gives J only as R = (σ − hJ)⁻¹. So each node's equation, h δθ′ = hJ δθ + push, is
    # written as R (h δθ′ − σ δθ − push) + δθ = 0.
    resolvents = jax.vmap(functools.partial(_resolvent, kind, track))(nodes, length.repeat(3))
    resolvents = resolvents.reshape(count, 3, size, size)
    mixing = (_SLOPES[:, 1:] - _SHIFT * np.eye(3))[None, :, None, :, None]
    system = (resolvents[:, :, :, None] * mixing).reshape(count, 3 * size, -1)
    factors, _, order = jax.lax.linalg.lu(system + np.eye(3 * size)[None])

    index = jnp.minimum((times[:, None] > steps.end[None]).sum(1), count - 1)
    inside = (times > steps.start[index]) & (times <= steps.end[index])
    share = jnp.where(inside, (times - steps.start[index]) / length[index], 0.0)
    cubic = jnp.vander(share, 4, increasing=True) @ _CUBIC

    def step(shift: Array, known: tuple) -> tuple[Array, Array]:
        resolvents, factors, order, push, buried, used = known
        right = (resolvents * (push - _SLOPES[:, :1] * shift[None])[:, None]).sum(-1)
        right = right.reshape(-1, 1)[order]
        solve = jax.lax.linalg.triangular_solve
        right = solve(factors, right, left_side=True, lower=True, unit_diagonal=True)
        values = solve(factors, right, left_side=True).reshape(3, size)
        # A ReLU unit that dies forgets where it came from. The other weights' field has no jump.
        after = jnp.where(used, jnp.where(buried, 0.0, values[-1]), shift)
        return after, jnp.concatenate([shift[None], values])

    def advance(causes: Any, shift: Weights) -> tuple[Weights, Path]:
        push = along(reversible(fields, state), (track.problem, state.rates), causes)
        push = length[:, None, None] * push
        known = (resolvents, factors, order, push, steps.buried.reshape(count, size), used)
        after, values = jax.lax.scan(step, shift.ravel(), known)
        seen = (cubic[:, :, None] * values[index]).sum(1)
        seen = jnp.where(inside[:, None], seen, 0.0)
        return after.reshape(shift.shape), seen.reshape(len(times), *shift.shape)

    return advance


def _resolvent(kind: type[Rule], track: Track, weights: Weights, length: Array) -> Matrix:
    """(σ − hJ)⁻¹. A frozen weight gets a rate that is too small to matter, so that it counts."""
    rates = jnp.maximum(track.state.rates, _NEARLY_FROZEN * track.state.rates.max())
    rule = untied(kind, track.problem, track.state._replace(rates=rates))
    solve = rule.linearise(weights, _SHIFT / length).solve
    axes = jnp.eye(weights.size).reshape(-1, *weights.shape)
    columns = jax.vmap(lambda axis: solve(kind.independent(axis)).ravel(), out_axes=1)(axes)
    return columns / length
