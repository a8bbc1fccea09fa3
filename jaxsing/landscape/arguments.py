"""Check a user's student, teacher, data set and covariance, and make a `Task` of them."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.finite import Data
from jaxsing.landscape.gaussian import check_averages
from jaxsing.landscape.task import Task
from jaxsing.network.checks import bounded, check_range, is_traced, require_x64, scalar
from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP

_LARGEST_WEIGHT = 1e50  # Of a teacher, or in a data set. Far larger ones overflow when squared.


def checked_task(
    student: MLP,
    teacher: Any,
    covariance: Any,
    weight_decay: Any,
    *,
    name: str = "student",
    many_teachers: bool = False,
) -> tuple[Task, MLP]:
    """Check that these go together. Give the task, and the teacher or its stand-in."""
    check_type(name, student)
    form, data = Form.of(student), None
    if isinstance(teacher, tuple | list) and len(teacher) == 2:
        if covariance is not None:
            raise ValueError("covariance is for a teacher; a data set has its own inputs")
        data = _checked_data(teacher, student, name)
        teacher = _stand_in(data, form)
    elif isinstance(teacher, MLP):
        check_teacher(student, teacher, name, many=many_teachers)
        check_averages(form, Form.of(teacher))
    else:
        raise TypeError(
            f"teacher must be a jaxsing.MLP or a data set (x, y), got {type(teacher).__name__}"
        )
    if weight_decay is not None:
        weight_decay = scalar("weight_decay", weight_decay, at_least=0, at_most=_LARGEST_WEIGHT)
    no_decay = not is_traced(weight_decay) and not weight_decay
    covariance = checked_covariance(covariance, student.inputs)
    decay, reached = None if no_decay else weight_decay, _range_of(covariance)
    return Task(form, Form.of(teacher), covariance, decay, data, reached), teacher


def check_type(name: str, network: Any, *, single: bool = False) -> None:
    """Refuse what is not an `MLP`, or a batch where a `single` one is needed."""
    require_x64()
    if not isinstance(network, MLP):
        raise TypeError(f"{name} must be a jaxsing.MLP, got {type(network).__name__}")
    if single and network.batch_shape:
        raise ValueError(f"{name} must be one network, got a batch of shape {network.batch_shape}")


def check_teacher(student: MLP, teacher: MLP, name: str, *, many: bool = False) -> None:
    """Refuse a teacher that does not fit the student."""
    check_type("teacher", teacher, single=not many)
    if student.inputs != teacher.inputs:
        raise ValueError(
            f"{name} and teacher must have the same number of inputs, "
            f"got {student.inputs} and {teacher.inputs}"
        )
    if student.output_shape != teacher.output_shape:
        raise ValueError(
            f"{name} and teacher must have outputs of one shape, "
            f"got {student.output_shape} and {teacher.output_shape}"
        )
    for layer in ("inner", "outer", "inner_bias", "outer_bias"):
        if (weights := getattr(teacher, layer)) is not None:
            check_range(
                f"teacher.{layer}", weights, at_least=-_LARGEST_WEIGHT, at_most=_LARGEST_WEIGHT
            )


def check_network(name: str, network: MLP, *, single: bool) -> None:
    """Refuse any but a plain erf network, for what covers no other."""
    check_type(name, network, single=single)
    form = Form.of(network)
    if network.activation != "erf":
        raise ValueError(f"{name} has the activation {network.activation!r}, and this needs 'erf'")
    if form.inner_bias or form.outer_bias:
        raise ValueError(f"{name} has biases, and this needs a network without")
    if network.output_shape:
        raise ValueError(
            f"{name} must have one output, so its outer weights need shape "
            f"{network.inner.shape[:-1]}, got {network.outer.shape}"
        )


def check_networks(student: MLP, teacher: MLP, name: str = "student") -> None:
    """Refuse a student, or a batch of them, and a teacher that are not plain or do not fit."""
    check_network(name, student, single=False)
    check_network("teacher", teacher, single=True)
    check_teacher(student, teacher, name)


def checked_covariance(covariance: Any, inputs: int) -> Float[Array, "n n"] | None:
    """Check the covariance of the inputs."""
    if covariance is None:
        return None
    matrix = bounded("covariance", covariance, at_least=-_LARGEST_WEIGHT, at_most=_LARGEST_WEIGHT)
    if matrix.shape != (inputs, inputs):
        raise ValueError(f"covariance must have shape {(inputs, inputs)}, got {matrix.shape}")
    if not is_traced(matrix):
        noise = 1e-12 * np.abs(matrix).max()
        if np.abs(matrix - matrix.T).max() > noise:
            raise ValueError("covariance must be symmetric")
        if (lowest := np.linalg.eigvalsh(matrix)[0]) < -noise:
            raise ValueError(f"covariance must have no negative eigenvalue, and has {lowest:.3g}")
    return (matrix + matrix.T) / 2


def _range_of(covariance: Any) -> Any:
    if covariance is None:
        return None
    matrix = jax.lax.stop_gradient(covariance) if is_traced(covariance) else covariance
    xp = matrix.__array_namespace__()
    # The rank is judged on the correlations, so that an input's scale does not count.
    scale = xp.sqrt(xp.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    variances, axes = xp.linalg.eigh(matrix / xp.outer(scale, scale))
    unused = axes / scale[:, None] * (variances < 1e-12)[None]
    return xp.eye(len(matrix)) - unused @ xp.linalg.pinv(unused)


def _checked_data(pair: Any, student: MLP, name: str) -> Data:
    limits = {"at_least": -_LARGEST_WEIGHT, "at_most": _LARGEST_WEIGHT}
    x, y = (bounded(name, _plain(part), **limits) for name, part in zip("xy", pair, strict=True))
    x = x[:, None] if x.ndim == 1 and student.inputs == 1 else x
    if x.shape[1:] != (student.inputs,) or not len(x):
        raise ValueError(
            f"x must have a row for each sample and a column for each of the {student.inputs} "
            f"inputs of {name}, got shape {x.shape}"
        )
    wanted = (len(x), *student.output_shape)
    if y.shape != wanted and not (
        y.size == len(x) == np.prod(wanted) and y.shape[:1] == wanted[:1]
    ):
        raise ValueError(f"y must have shape {wanted} to fit x and {name}, got {y.shape}")
    return Data(x, y.reshape(wanted))


def _plain(table: Any) -> Any:
    """pandas gives objects for columns of several types, though each holds numbers."""
    types = np.atleast_1d(getattr(table, "dtypes", ()))
    numeric = len(types) and all(getattr(dtype, "kind", "O") in "biuf" for dtype in types)
    return table.to_numpy(float, na_value=np.nan) if numeric else table


def _stand_in(data: Data, form: Form) -> MLP:
    spread: Any = Task(data=data).spread()
    size = (data.y**2).mean(0, keepdims=True) ** 0.5
    return MLP(1 / spread[None], size, activation=form.activation)
