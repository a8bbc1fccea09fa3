"""jaxsing's own closed forms, checked against autodiff of the paper's formulas as printed.

The references here deliberately share no code with what they check.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.arguments import check_networks
from jaxsing.landscape.exact import fisher, gradient, hessian
from jaxsing.network.checks import whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import to_rows
from jaxsing.singular.coordinates import coordinates
from jaxsing.singular.expansion import splitting_matrix
from jaxsing.singular.verification import Verification
from jaxsing.singular.verify import verify

_INNER_SCALES = (0.1, 10.0)  # Beyond these, the printed formulas themselves lose digits.


def verify_closed_forms(
    teacher: MLP, units: int | None = None, **options: Any
) -> dict[str, Verification]:
    """Apply `verify` to the gradient, the Hessian, the Fisher matrix, H and T.

    Args:
        teacher: The network that the loss refers to. Students are drawn at its scale.
        units: Their width. The default is the teacher's, and at least 2. One unit has no T.
        options: `points`, `seed` and `tol`, as in `verify`.
    """
    check_networks(teacher, teacher, "teacher")
    k = max(teacher.units, 2) if units is None else whole_number("units", units)
    size = k * (teacher.inputs + 1)
    require_memory(
        f"autodiff of {size:,} weights", 8 * size * (12 * size + 8 * k * (k + teacher.units))
    )
    inner = np.clip(np.linalg.norm(teacher.inner, axis=1).mean(), *_INNER_SCALES)
    outer = max(float(np.abs(teacher.outer).mean()), 1e-50) if np.any(teacher.outer) else 1.0
    check: Callable[..., Verification] = functools.partial(
        verify, units=k, inputs=teacher.inputs, scale=(inner, outer), **options
    )
    loss = functools.partial(_loss, teacher=teacher)
    results = {
        "gradient": check(lambda net: gradient(net, teacher), loss, derivative=1),
        "Hessian": check(lambda net: hessian(net, teacher), loss, derivative=2),
        # F is the Hessian of the loss from a student to a copy of itself that is held still.
        "Fisher matrix": check(
            fisher, lambda net: _loss(net, jax.lax.stop_gradient(net)), derivative=2
        ),
        "H": check(lambda net: _our_H(net, teacher), lambda net: _reference_H(net, teacher)),
    }
    for name, sign in [("opposite", -1), ("overlap", 1)] if k > 1 else []:
        ours = functools.partial(_our_T, singularity=name)
        results[f"T, {name}"] = check(ours, functools.partial(_xi, sign=sign), derivative=1)
    return results


def _overlap(first: MLP, second: MLP) -> Float[Array, ""]:
    """Σᵢⱼ wᵢ vⱼ I1(Jᵢ, tⱼ), by eq. (17)."""
    rows, columns = (jnp.sqrt(1 + (net.inner**2).sum(1)) for net in (first, second))
    kernel = 2 / jnp.pi * jnp.arcsin(first.inner @ second.inner.T / jnp.outer(rows, columns))
    return first.outer @ kernel @ second.outer


def _loss(student: MLP, teacher: MLP) -> Float[Array, ""]:
    """Eq. (24), less the teacher's constant term."""
    return _overlap(student, student) / 2 - _overlap(student, teacher)


@jax.jit
def _our_H(narrow: MLP, teacher: MLP) -> Float[Array, "n n"]:
    return splitting_matrix(to_rows(narrow), to_rows(teacher), 0)


@jax.jit
def _reference_H(narrow: MLP, teacher: MLP) -> Float[Array, "n n"]:
    """Split the first unit by eqs. (29)–(32) at z = 0. Then H = −∂²L/∂u² at u = 0, by eq. (50)."""
    v, w = narrow.inner[0], narrow.outer[0]

    def loss(u: Array) -> Array:
        inner = jnp.concatenate([jnp.stack([u / 2 - v, u / 2 + v]), narrow.inner[1:]])
        outer = jnp.concatenate([jnp.stack([-w / 2, w / 2]), narrow.outer[1:]])
        return _loss(MLP(inner, outer), teacher)

    return -jax.hessian(loss)(jnp.zeros_like(v))


def _our_T(student: MLP, singularity: str) -> Float[Array, "p p"]:
    return coordinates(student, (1, 2), singularity).T


def _xi(student: MLP, sign: int) -> Float[Array, " p"]:
    """Eqs. (25)–(28) if `sign` is −1, and their twin at the overlap if it is 1."""
    (J1, J2), (w1, w2) = student.inner[:2], student.outer[:2]
    w = w2 + sign * w1
    parts = [(w2 * J2 + w1 * J1) / w, w, J2 - sign * J1, (w2 - sign * w1) / w]
    return jnp.hstack([*parts, to_rows(student)[2:].ravel()])
