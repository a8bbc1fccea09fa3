"""The exact averages over Gaussian inputs, for users' networks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape import erf, gaussian, surface
from jaxsing.landscape.arguments import check_type, checked_covariance, checked_task
from jaxsing.landscape.task import Task
from jaxsing.network.batches import over_batch
from jaxsing.network.checks import real_array
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, places, to_rows


def loss(
    student: MLP, teacher: Any, *, covariance: Any = None, weight_decay: Any = 0.0
) -> Float[Array, "*batch"]:
    """Half the mean squared error over inputs x ~ N(0, I): the paper's eq. (24).

    For erf units it is within 10·eps·(Σ|w| + Σ|v|)² of the truth. It is never negative.

    Args:
        student: A network, or a batch of them. Errors are summed over its outputs.
        teacher: A network, or a data set `(x, y)` to take the mean over.
        covariance: Of the Gaussian inputs, in place of I.
        weight_decay: λ, which adds λ/2 times the sum of the squares of all weights and biases.

    >>> import jaxsing as js
    >>> print(f"{js.loss(js.guo.table_1_start(), js.guo.teacher()):.9f}")
    0.023472319
    """
    return _loss(student, *checked_task(student, teacher, covariance, weight_decay))


def gradient(student: MLP, teacher: Any, *, covariance: Any = None, weight_decay: Any = 0.0) -> MLP:
    """The gradient of `loss`, derived by hand: eqs. (15) and (16) without the factor −η."""
    task, target = checked_task(student, teacher, covariance, weight_decay)
    return from_rows(_gradient(student, task, target), task.form)


def hessian(
    student: MLP, teacher: Any, *, covariance: Any = None, weight_decay: Any = 0.0
) -> Float[Array, "*batch p p"]:
    """The Hessian of `loss`, derived by hand, in the order of `flatten`: J1, w1, J2, w2, ..."""
    return _hessian(student, *checked_task(student, teacher, covariance, weight_decay))


def rounding(
    student: MLP, teacher: Any, *, covariance: Any = None, weight_decay: Any = 0.0
) -> Float[Array, "*batch"]:
    """A bound on the numerical noise in `loss`."""
    return _rounding(student, *checked_task(student, teacher, covariance, weight_decay))


def fisher(student: MLP, *, covariance: Any = None) -> Float[Array, "*batch p p"]:
    """The Fisher matrix ⟨∇f ∇fᵀ⟩ for label noise of variance 1, in the order of `flatten`.

    It loses rank where two units are equal or opposite, or one vanishes.

    >>> import numpy as np, jaxsing as js
    >>> print(np.linalg.matrix_rank(js.fisher(js.MLP([[0.3, -0.1], [-0.3, 0.1]], [0.2, 0.9]))))
    3
    """
    check_type("student", student)
    gaussian.check_averages(Form.of(student), Form.of(student))
    return _fisher(student, checked_covariance(covariance, student.inputs))


def I1(t: Any, J: Any) -> Float[Array, "..."]:
    """⟨φ(t·x) φ(J·x)⟩, the paper's eq. (17), for vectors of shape `(..., n)`."""
    return _kernel(*_two_vectors(t, J))[0]


def I2(t: Any, J: Any) -> Float[Array, "... n"]:
    """⟨φ(t·x) ∂φ(J·x)/∂J⟩, the paper's eq. (18), for vectors of shape `(..., n)`."""
    return _kernel(*_two_vectors(t, J))[1]


@over_batch
def _loss(student: MLP, task: Task, teacher: MLP) -> Array:
    return task.surface(to_rows(teacher)).loss(to_rows(student))


@over_batch
def _rounding(student: MLP, task: Task, teacher: MLP) -> Array:
    return task.surface(to_rows(teacher)).rounding(to_rows(student))


@over_batch
def _gradient(student: MLP, task: Task, teacher: MLP) -> Array:
    return task.surface(to_rows(teacher)).gradient(to_rows(student))


@over_batch
def _hessian(student: MLP, task: Task, teacher: MLP) -> Array:
    return _in_order(task.surface(to_rows(teacher)).expand(to_rows(student)).hessian, student)


@over_batch
def _fisher(student: MLP, covariance: Array | None) -> Array:
    form, rows = Form.of(student), to_rows(student)
    if form == PLAIN and covariance is None:
        return surface.fisher(rows)
    return _in_order(gaussian.fisher(form, rows, covariance), student)


def _in_order(matrix: Array, student: MLP) -> Array:
    return (
        matrix if student.outer_bias is None else matrix[np.ix_(places(student), places(student))]
    )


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
