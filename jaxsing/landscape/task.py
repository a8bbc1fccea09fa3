"""What a student is to learn: a teacher on Gaussian inputs or a data set, with any weight decay."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.landscape.base import ROUNDING, Expansion, PerLane, Surface, Weights
from jaxsing.landscape.finite import Data, DataSurface
from jaxsing.landscape.gaussian import GaussianSurface
from jaxsing.landscape.lanes import flat, identity
from jaxsing.landscape.surface import ErfSurface
from jaxsing.network.activations import name_of
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.order import from_rows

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
