"""The problem that a state is judged in, and how any network is seen there."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsing.landscape.base import Surface, Weights
from jaxsing.landscape.lanes import shared, stored, total
from jaxsing.landscape.task import Task
from jaxsing.network.activations import Activation, value_and_slope
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.symmetry import generic_direction
from jaxsing.singular.distances import Neighbours, neighbours, norms, singularity
from jaxsing.singular.ties import Ties

Spread = Float[Array, "d *lanes"] | None

_NEGLIGIBLE = 1e-9  # Of Σ|v|.
_NODES = np.linspace(-3, 3, 13)
_SHARES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Setting(NamedTuple):
    """Units are compared in a *view*: rows (Jᵢ, wᵢ) as of a plain network. See `view`."""

    surface: Surface
    trained: Bool[Array, "k n+1 *lanes"]
    ties: Ties
    outside: Float[Array, "d d *lanes"] | None  # See `outside_teacher`. `None` if it never counts.
    teacher: Weights  # In view.
    task: Task

    @property
    def spread(self) -> Spread:
        """The size of each input, unless they are standard."""
        spread = self.task.spread()
        return None if spread is None else shared(spread, self.ties.ndim - 2)

    def view(self, weights: Weights) -> Weights:
        """A student in view."""
        return view(self.task, self.surface.form, weights)

    def singularity(self, seen: Weights) -> Int[Array, "*lanes"]:
        """The singular region that a student in view is close to."""
        form, teachers = self.surface.form, self.task.teacher_form.activation
        if form.activation == teachers == "erf" and not form.inner_bias:
            return singularity(self.teacher, seen)
        sizes = (_variation(teachers, form, self.teacher), _variation(form.activation, form, seen))
        return singularity(self.teacher, seen, form.flips, sizes)

    def is_negligible(self, seen: Weights) -> Bool[Array, "k *lanes"]:
        """For each unit in view, whether its output weight is zero to Newton's method."""
        return jnp.abs(seen[:, -1]) <= _NEGLIGIBLE * self.surface.teacher_size[None]

    def scale(self, weights: Weights) -> Weights:
        """See `natural_scale`."""
        return natural_scale(self.surface, weights, self.spread)

    def neighbours(self, weights: Weights) -> Neighbours:
        """For each row. That of an output bias has none."""
        form = self.surface.form
        signs, distance = neighbours(self.view(weights), form.flips)
        if not form.outer_bias:
            return Neighbours(signs, distance)
        lanes = [(0, 0)] * (weights.ndim - 2)
        return Neighbours(
            jnp.pad(signs, [(0, 1), (0, 1), *lanes]),
            jnp.pad(distance, [(0, 1), *lanes], constant_values=jnp.inf),
        )


def make_setting(
    task: Task, teacher: Weights, outside: Array, trained: Array, ties: Ties
) -> Setting:
    """`teacher` and `outside` have the lane axes of the rest."""
    surface = stored(task.surface(teacher))
    projector = outside if _can_rotate(task, task.teacher_form.sizes(teacher.shape)[1]) else None
    return Setting(surface, trained, ties, projector, teacher_in_view(task, teacher), task)


def teacher_in_view(task: Task, teacher: Any) -> Weights:
    """The teacher's units, with a column for the bias if the student has one."""
    own = task.teacher_form
    units, inputs = own.units(teacher), own.sizes(teacher.shape)[1]
    if own.inner_bias != task.form.inner_bias:
        bias = jnp.zeros_like(units[:, : int(task.form.inner_bias)])
        units = jnp.concatenate([units[:, :inputs], bias, own.outer(teacher)], axis=1)
    like = task.form._replace(activation=own.activation, outer_bias=False)
    return view(task, like, units)


def view(task: Task, form: Form, weights: Weights) -> Weights:
    """One row for each hidden unit, which stays the same if the inputs or the unit are rescaled.

    A bias counts as an inner weight. Several output weights become their length, with a sign.
    Any part of a unit that a singular covariance never reaches is left out.
    """
    spread, lane_axes = task.spread(), weights.ndim - 2
    if form.outputs == 1 and spread is None and not form.rescales:
        return form.units(weights)
    inner, outer = form.inner(weights), form.outer(weights)
    if task.reached is not None:
        n, reached = len(task.reached), shared(task.reached, lane_axes)
        inner = jnp.concatenate([total(inner[:, :n, None] * reached[None], 1), inner[:, n:]], 1)
    inner = inner if spread is None else inner * shared(spread, lane_axes)[None]
    if form.outputs > 1:
        direction = shared(generic_direction(form.outputs), lane_axes)
        outer = (jnp.sign(total(outer * direction[None], 1)) * norms(outer))[:, None]
    if form.rescales:
        length = stored(norms(inner))[:, None]
        inner, outer = inner / jnp.where(length > 0, length, 1.0), outer * length
    return stored(jnp.concatenate([inner, outer], axis=1))


def natural_scale(surface: Surface, weights: Weights, spread: Spread = None) -> Weights:
    """The change in each weight that matters as much as any other: its unit of distance."""
    form, inner = surface.form, weights[:, : -surface.form.outputs]
    drive = inner if spread is None else inner * spread[None]
    length = jnp.sqrt(1 + total(drive**2, 1))[:, None]
    if spread is not None:
        padding = [(0, form.outputs)] + [(0, 0)] * (spread.ndim - 1)
        length /= jnp.pad(spread, padding, constant_values=1)[None]
    return stored(jnp.where(form.is_outer(weights), surface.size(weights)[None, None], length))


def outside_teacher(task: Task, teacher: Any) -> Float[Array, "*batch d d"]:
    """The projector onto the inputs that the teacher ignores, or zero if there are under two.

    Rotating those inputs changes no loss, so a minimum that uses them is a continuum. Only standard
    inputs have that symmetry. `teacher` is rows with any batch axes first, in JAX or in NumPy.
    """
    xp, own = teacher.__array_namespace__(), task.teacher_form
    batch, n = teacher.shape[:-2], teacher.shape[-1] - own.outputs - own.inner_bias
    padding = [(0, 0)] * len(batch) + [(0, int(task.form.inner_bias))] * 2
    if task.data is not None or task.covariance is not None:
        return xp.pad(xp.zeros((*batch, n, n)), padding)
    idle = (teacher[..., -own.outputs :] == 0).all(-1, keepdims=True)
    inner = xp.where(idle, 0.0, teacher[..., :n])
    _, singular_values, basis = xp.linalg.svd(inner, full_matrices=False)
    used = (singular_values > 1e-12 * singular_values[..., :1])[..., None]
    outside = xp.broadcast_to(xp.eye(n), (*batch, n, n)) - basis.mT @ (used * basis)
    return xp.pad(xp.where(n - used.sum(-2, keepdims=True) > 1, outside, 0.0), padding)


def _can_rotate(task: Task, inputs: int) -> bool:
    """Whether any teacher of this shape has a minimum that turns outside it.

    On two inputs that takes a constant teacher. Plain units then lower any loss by shrinking.
    """
    fewest = 3 if task.form == task.teacher_form == PLAIN else 2
    return task.data is None and task.covariance is None and inputs >= fewest


def _variation(activation: Activation, form: Form, seen: Weights) -> Float[Array, "k *lanes"]:
    """Roughly, the standard deviation of each unit's output. A bias can switch a unit off."""
    nodes, shares = (shared(array, seen.ndim - 2)[None] for array in (_NODES, _SHARES))
    drive = norms(seen[:, : -1 - form.inner_bias])[:, None] * nodes
    drive = drive + seen[:, -2:-1] if form.inner_bias else drive
    values = stored(value_and_slope(activation, stored(drive))[0])
    values -= stored(total(shares * values, 1))[:, None]
    return stored(jnp.abs(seen[:, -1]) * jnp.sqrt(total(shares * values**2, 1)))
