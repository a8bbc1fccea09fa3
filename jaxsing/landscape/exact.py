"""The exact averages over Gaussian inputs, for users' networks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape import erf, surface
from jaxsing.landscape.surface import Surface
from jaxsing.network.batches import over_batch
from jaxsing.network.checks import check_range, real_array, require_x64
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows

_LARGEST_WEIGHT = 1e50  # Of a teacher. Far larger ones overflow when they are squared.


def loss(student: MLP, teacher: MLP) -> Float[Array, "*batch"]:
    """Half the mean squared error over inputs x ~ N(0, I): the paper's eq. (24).

    The result is within 10·eps·(Σ|w| + Σ|v|)² of the truth, and is never negative.

    >>> import jaxsing as js
    >>> print(f"{js.loss(js.guo.table_1_start(), js.guo.teacher()):.9f}")
    0.023472319
    """
    check_networks(student, teacher)
    return _loss(student, teacher)


def gradient(student: MLP, teacher: MLP) -> MLP:
    """The gradient of `loss`, derived by hand: eqs. (15) and (16) without the factor −η."""
    check_networks(student, teacher)
    return from_rows(_gradient(student, teacher))


def hessian(student: MLP, teacher: MLP) -> Float[Array, "*batch p p"]:
    """The Hessian of `loss` in closed form, in the order of `flatten`: J1, w1, J2, w2, ..."""
    check_networks(student, teacher)
    return _hessian(student, teacher)


def fisher(student: MLP) -> Float[Array, "*batch p p"]:
    """The Fisher matrix ⟨∇f ∇fᵀ⟩ for label noise of variance 1, in the order of `flatten`.

    It loses rank where two units are equal or opposite, or one vanishes.

    >>> import numpy as np, jaxsing as js
    >>> print(np.linalg.matrix_rank(js.fisher(js.MLP([[0.3, -0.1], [-0.3, 0.1]], [0.2, 0.9]))))
    3
    """
    check_network("student", student, single=False)
    return _fisher(student)


def I1(t: Any, J: Any) -> Float[Array, "..."]:
    """⟨φ(t·x) φ(J·x)⟩, the paper's eq. (17), for vectors of shape `(..., n)`."""
    return _kernel(*_two_vectors(t, J))[0]


def I2(t: Any, J: Any) -> Float[Array, "... n"]:
    """⟨φ(t·x) ∂φ(J·x)/∂J⟩, the paper's eq. (18), for vectors of shape `(..., n)`."""
    return _kernel(*_two_vectors(t, J))[1]


def check_network(name: str, network: MLP, *, single: bool) -> None:
    """Refuse a network that the closed forms do not cover."""
    require_x64()
    if not isinstance(network, MLP):
        raise TypeError(f"{name} must be a jaxsing.MLP, got {type(network).__name__}")
    if network.activation != "erf":
        raise ValueError(f"{name} has the activation {network.activation!r}, and this needs 'erf'")
    if network.inner_bias is not None or network.outer_bias is not None:
        raise ValueError(f"{name} has biases, which the Gaussian averages do not cover")
    if network.output_shape:
        raise ValueError(
            f"{name} must have one output, so its outer weights need shape "
            f"{network.inner.shape[:-1]}, got {network.outer.shape}"
        )
    if single and network.batch_shape:
        raise ValueError(f"{name} must be one network, got a batch of shape {network.batch_shape}")


def check_networks(
    student: MLP, teacher: MLP, name: str = "student", *, many_teachers: bool = False
) -> None:
    """Refuse a student, or a batch of them, and a teacher that do not go together."""
    check_network(name, student, single=False)
    check_network("teacher", teacher, single=not many_teachers)
    if student.inputs != teacher.inputs:
        raise ValueError(
            f"{name} and teacher must have the same number of inputs, "
            f"got {student.inputs} and {teacher.inputs}"
        )
    check_range("teacher.inner", teacher.inner, at_least=-_LARGEST_WEIGHT, at_most=_LARGEST_WEIGHT)
    check_range("teacher.outer", teacher.outer, at_least=-_LARGEST_WEIGHT, at_most=_LARGEST_WEIGHT)


def _on_surface(quantity: Callable[[Surface, Array], Array]) -> Callable[[MLP, MLP], Array]:
    return over_batch(
        lambda student, teacher: quantity(Surface(to_rows(teacher)), to_rows(student))
    )


_loss = _on_surface(Surface.loss)
rounding = _on_surface(Surface.rounding)
_gradient = _on_surface(Surface.gradient)
_hessian = _on_surface(lambda surface, weights: surface.expand(weights).hessian)
_fisher = over_batch(lambda student: surface.fisher(to_rows(student)))


def _two_vectors(t: Any, J: Any) -> list[Array]:
    t, J = real_array("t", t), real_array("J", J)
    if not t.ndim or t.shape[-1:] != J.shape[-1:]:
        raise ValueError(f"t and J must be vectors of one length, got {t.shape} and {J.shape}")
    shape = np.broadcast_shapes(t.shape, J.shape)
    return [jnp.broadcast_to(t, shape), jnp.broadcast_to(J, shape)]


@jax.jit
def _kernel(t: Array, J: Array) -> tuple[Array, Array]:
    pairs = erf.pair_up(*(erf.normalise(jnp.moveaxis(unit, -1, 0)[None]) for unit in (J, t)))
    return erf.value(pairs)[0, 0], jnp.moveaxis(erf.slopes(pairs)[0, 0], 0, -1)
