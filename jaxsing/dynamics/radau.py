"""Carry a small change in a run across some of its steps.

A change δθ obeys dδθ/dt = J δθ + (∂f/∂α) δα, where f is the rule's field, J = ∂f/∂θ, and α is all
else that f depends on. That is linear, so a step of Radau IIA, which is L-stable and of order 5, is
one linear system. Differentiating the Rosenbrock step itself would cost several times as much.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import Problem
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.tangents import along, reversible
from jaxsing.dynamics.track import NODES, Steps, Track, untied
from jaxsing.landscape.base import Matrix, Weights

Path = Float[Array, "times k n+1"]

# The cubic through the values at 0 and at the nodes: its coefficients, and its slopes at the nodes.
_CUBIC = np.linalg.inv(np.vander([0, *NODES], increasing=True))
_SLOPES = (np.vander(NODES, 3, increasing=True) * [1, 2, 3]) @ _CUBIC[1:]

_SHIFT = 4.0  # σ, which is well above the e-foldings of any instability in a step.
_NEARLY_FROZEN = 1e-60


def radau_steps(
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
