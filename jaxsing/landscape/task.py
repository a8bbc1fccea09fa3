"""What a student is to learn: a teacher on Gaussian inputs or a data set, with any weight decay."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.base import ROUNDING, Expansion, PerLane, Surface, Weights
from jaxsing.landscape.finite import Data, DataSurface
from jaxsing.landscape.gaussian import GaussianSurface, check_averages
from jaxsing.landscape.lanes import flat, identity
from jaxsing.landscape.surface import ErfSurface
from jaxsing.network.activations import name_of
from jaxsing.network.checks import bounded, check_range, is_traced, require_x64, scalar
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows

LARGEST_WEIGHT = 1e50  # Of a teacher, or in a data set. Far larger ones overflow when squared.
_FEW_SAMPLES = 64


class Task(eqx.Module):
    """All that defines a surface but the teacher's weights, which can differ from lane to lane.

    A data set has a stand-in for them, of one unit, that gives the scales of its x and y.
    """

    form: Form = eqx.field(static=True, default=PLAIN)
    teacher_form: Form = eqx.field(static=True, default=PLAIN)
    covariance: Float[Array, "n n"] | None = None
    weight_decay: Float[Array, ""] | None = None
    data: Data | None = None
    reached: Float[Array, "n n"] | None = None  # The projector onto the covariance's range.

    def surface(self, teacher: Float[Array, "m n+1 *lanes"]) -> Surface:
        """The loss surface, for students with the lane axes of `teacher`."""
        surface: Surface
        if self.data is not None:
            surface = DataSurface(self.form, self.data, teacher.ndim - 2)
        elif self.form == self.teacher_form == PLAIN and self.covariance is None:
            surface = ErfSurface(teacher)
        else:
            surface = GaussianSurface(self.form, self.teacher_form, teacher, self.covariance)
        return surface if self.weight_decay is None else _Decayed(surface, self.weight_decay)

    def spread(self) -> Float[Array, " d"] | None:
        """The root mean square of each input, and 1 for a bias. `None` for standard inputs."""
        if self.data is not None:
            squares = (self.data.x**2).mean(0)
        elif self.covariance is not None:
            squares = self.covariance.diagonal()
        else:
            return None
        xp = squares.__array_namespace__()
        squares = xp.pad(squares, (0, int(self.form.inner_bias)))
        return xp.sqrt(xp.where(squares > 0, squares, 1.0))

    def teacher(self, rows: Any) -> Any:
        """What the user gave as the teacher: an `MLP` with these rows, or the data."""
        return from_rows(rows, self.teacher_form) if self.data is None else self.data

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that give this task again."""
        given = {"covariance": self.covariance, "weight_decay": self.weight_decay}
        return {name: value for name, value in given.items() if value is not None}

    def extras(self) -> list[str]:
        """The name of each way in which this differs from plain erf units on standard inputs."""
        found = {"a data set": self.data is not None}
        for form in (self.form, self.teacher_form):
            found[f"the activation {name_of(form.activation)}"] = form.activation != "erf"
            found["biases"] = found.get("biases") or form.inner_bias or form.outer_bias
            found["an axis of outputs"] = bool(form.output_shape)
        return [*(name for name, present in found.items() if present), *self.options]

    def require_plain(self, what: str) -> None:
        """Refuse, by name, whatever `what` does not cover."""
        if extras := self.extras():
            raise ValueError(f"{what} does not support {' or '.join(extras)}")


PLAIN_TASK = Task()


class Outline(NamedTuple):
    """A task without its values, which is all that compiled code is fixed to."""

    form: Form = PLAIN
    teacher_form: Form = PLAIN
    covariance: bool = False
    weight_decay: bool = False
    samples: int = 0

    @classmethod
    def of(cls, task: Task) -> "Outline":
        """The outline of this task."""
        given = (task.covariance is not None, task.weight_decay is not None)
        return cls(task.form, task.teacher_form, *given, len(task.data.x) if task.data else 0)

    @property
    def is_quick(self) -> bool:
        """Whether a step takes about as long as for plain erf units, and not 100 times longer."""
        if self.samples:
            return self.samples <= _FEW_SAMPLES
        both = (self.form, self.teacher_form)
        closed = all(f.activation == "erf" for f in both) or all(f.rescales for f in both)
        return closed and not any(form.inner_bias for form in both)

    def example(self, inputs: int) -> Task:
        """A task with shapes in place of values."""

        def like(*shape: int) -> Any:
            return jax.ShapeDtypeStruct(shape, np.float64)

        data = Data(like(self.samples, inputs), like(self.samples, *self.form.output_shape))
        return Task(
            self.form,
            self.teacher_form,
            like(inputs, inputs) if self.covariance else None,
            like() if self.weight_decay else None,
            data if self.samples else None,
            like(inputs, inputs) if self.covariance else None,
        )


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
        weight_decay = scalar("weight_decay", weight_decay, at_least=0, at_most=LARGEST_WEIGHT)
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
                f"teacher.{layer}", weights, at_least=-LARGEST_WEIGHT, at_most=LARGEST_WEIGHT
            )


def checked_covariance(covariance: Any, inputs: int) -> Float[Array, "n n"] | None:
    """Check the covariance of the inputs."""
    if covariance is None:
        return None
    matrix = bounded("covariance", covariance, at_least=-LARGEST_WEIGHT, at_most=LARGEST_WEIGHT)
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
    limits = {"at_least": -LARGEST_WEIGHT, "at_most": LARGEST_WEIGHT}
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


class _Decayed(Surface):
    """A surface, plus half the decay times the sum of the squares of all weights and biases."""

    bare: Surface
    decay: Float[Array, ""]

    form = property(lambda self: self.bare.form)
    mean_square = property(lambda self: self.bare.mean_square)
    teacher_size = property(lambda self: self.bare.teacher_size)

    def __init__(self, bare: Surface, decay: Array) -> None:
        self.bare, self.decay = bare, decay

    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        loss, gradient = self.bare.slope(weights)
        return loss + self._penalty(weights), gradient + self.decay * weights

    def expand(self, weights: Weights) -> Expansion:
        loss, gradient, hessian = self.bare.expand(weights)
        hessian += self.decay * identity(len(flat(weights)), weights.ndim - 2)
        return Expansion(loss + self._penalty(weights), gradient + self.decay * weights, hessian)

    def rounding(self, weights: Weights) -> PerLane:
        return self.bare.rounding(weights) + ROUNDING * self._penalty(weights)

    def _penalty(self, weights: Weights) -> PerLane:
        return self.decay / 2 * (weights**2).sum((0, 1))
