"""The loss surface of any student and teacher on Gaussian inputs."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import ROUNDING, Expansion, Matrix, PerLane, Surface, Weights, lifted
from jaxsing.landscape.kernels import moments
from jaxsing.landscape.kernels.layer import Layer
from jaxsing.landscape.kernels.moments import Pairs, entries_for
from jaxsing.landscape.kernels.pairs import Entry
from jaxsing.landscape.kernels.profile import check_pair
from jaxsing.landscape.lanes import flat, identity, shared, stored, total
from jaxsing.network.form import Form

_VALUE = (0, 0, 0)


class _Error(NamedTuple):
    """A student's error is one network: its units, the teacher's negated, and the constant 1."""

    student: Layer
    pairs: Pairs  # Of the student's units with all of these.
    signed: Float[Array, "j m *lanes"]  # The output weights of all of these.


class GaussianSurface(Surface):
    """The loss, the gradient and the Hessian for one teacher, on inputs x ~ N(0, Σ)."""

    form: Form = eqx.field(static=True)
    teacher: Layer
    covariance: Float[Array, "n n"] | None
    hidden_mean: Float[Array, "m *lanes"]  # Of the teacher without its output bias.
    hidden_square: PerLane
    mean_square: PerLane
    teacher_size: PerLane

    def __init__(
        self,
        form: Form,
        teacher_form: Form,
        teacher: Float[Array, "rows width *#lanes"],
        covariance: Float[Array, "n n"] | None,
    ) -> None:
        self.form, self.covariance = form, covariance
        self.teacher = layer = Layer.of(teacher_form, teacher, covariance)
        self.teacher_size = jnp.abs(teacher[:, -form.outputs :]).sum((0, 1))
        overlaps = layer.pair_with(layer, {_VALUE}).table[_VALUE]
        self.hidden_square = (_couplings(layer.outer, layer.outer) * overlaps).sum((0, 1))
        self.hidden_mean = jnp.zeros_like(layer.offset)
        if self._has_constant:
            self.hidden_mean = total(layer.with_one({_VALUE}).table[_VALUE] * layer.outer, 0)
        self.mean_square = self.hidden_square + total(
            layer.offset * (layer.offset + 2 * self.hidden_mean), 0
        )

    def rounding(self, weights: Weights) -> PerLane:
        """A bound on the numerical noise in the loss. Smaller differences mean nothing."""
        student = Layer.of(self.form, weights, self.covariance)
        size = student.magnitude(self.covariance) + self.teacher.magnitude(self.covariance)
        return ROUNDING * size**2

    def slope(self, weights: Weights) -> tuple[PerLane, Weights]:
        """The loss and its gradient."""
        return self._slope(self._error(weights, _first_order(self.form)))

    def expand(self, weights: Weights) -> Expansion:
        """The loss, the gradient and the Hessian, which share most of their work."""
        bends = entries_for(2, 0, 2, self.form.inner_bias)
        error = self._error(weights, _second_order(self.form) | bends)
        hessian = _products(error.student, error.pairs, self.covariance, error.signed)
        return Expansion(*stored(self._slope(error)), hessian)

    @property
    def _has_constant(self) -> bool:
        return self.form.outer_bias or self.teacher.form.outer_bias

    def _error(self, weights: Weights, entries: set[Entry]) -> _Error:
        student = Layer.of(self.form, weights, self.covariance)
        teacher = self.teacher.in_lanes(weights.shape[2:])
        signed = [student.outer, -teacher.outer]
        if student.profile == teacher.profile:
            parts = [student.pair_with(student.beside(teacher), entries)]
        else:
            parts = [student.pair_with(layer, entries) for layer in (student, teacher)]
        if self._has_constant:
            parts.append(student.with_one(entries))
            signed.append((student.offset - teacher.offset)[None])
        return _Error(student, moments.joined(parts), stored(jnp.concatenate(signed)))

    def _slope(self, error: _Error) -> tuple[PerLane, Weights]:
        student, pairs, signed = error
        k, overlaps = len(student.outer), pairs.table[_VALUE]
        couplings = stored(_couplings(student.outer, signed))
        terms = couplings * overlaps
        loss = terms[:, :k].sum((0, 1)) / 2 + terms[:, k:].sum((0, 1)) + self.hidden_square / 2
        slopes = moments.times_input(pairs, student.units, 1, 0, self.form.inner_bias)
        by_inner = total(couplings[:, :, None] * slopes, 1)
        by_outer = total(overlaps[:, :, None] * signed[None], 1)
        gradient = jnp.concatenate([by_inner, by_outer], axis=1)
        if self._has_constant:
            loss += total(signed[-1] * (signed[-1] / 2 - self.hidden_mean), 0)
        if self.form.outer_bias:
            mean = total(overlaps[:, -1:] * student.outer, 0) + signed[-1] - self.hidden_mean
            last = jnp.concatenate([jnp.zeros_like(by_inner[0]), mean])
            gradient = jnp.concatenate([gradient, last[None]])
        return lifted(loss), gradient if student.scales is None else gradient * student.scales


def fisher(form: Form, weights: Weights, covariance: Float[Array, "n n"] | None) -> Matrix:
    """⟨∇f ∇fᵀ⟩, summed over the outputs."""
    student, entries = Layer.of(form, weights, covariance), _second_order(form)
    parts = [student.pair_with(student, entries)]
    if form.outer_bias:
        parts.append(student.with_one(entries))
    return _products(student, moments.joined(parts), covariance)


def check_averages(form: Form, teacher_form: Form) -> None:
    """Refuse by name what cannot be averaged to the stated error."""
    check_pair(form.activation, teacher_form.activation)


def _first_order(form: Form) -> set[Entry]:
    return {_VALUE} | entries_for(1, 0, 1, form.inner_bias)


def _second_order(form: Form) -> set[Entry]:
    return _first_order(form) | entries_for(1, 1, 2, form.inner_bias)


def _couplings(outer: Array, other: Array) -> Float[Array, "i j *lanes"]:
    return total(outer[:, None] * other[None], 2)


def _products(
    student: Layer, pairs: Pairs, covariance: Array | None, signed: Array | None = None
) -> Matrix:
    """⟨∇f ∇fᵀ⟩, plus ⟨e ∇²f⟩ if `signed` gives the output weights of the error e."""
    form, units, outer = student.form, student.units, student.outer
    k, m, *lanes = outer.shape
    n, biased = units.inner.shape[1], form.inner_bias
    square = shared(jnp.eye(n) if covariance is None else covariance, len(lanes))
    own = jax.tree.map(lambda array: array[:, :k], pairs)
    slopes = stored(moments.times_input(pairs, units, 1, 0, biased))

    # The axes of each block are i, j, then the column in row i and the column in row j.
    inner_inner = moments.times_square(own, units, 1, 1, biased, square)
    inner_inner *= _couplings(outer, outer)[:, :, None, None]
    inner_outer = slopes[:, :k, :, None] * outer[:, None, None]
    if signed is not None:
        same_unit = identity(k, len(lanes))[:, :, None, None]
        bends = moments.times_square(pairs, units, 2, 0, biased, square)
        bend = total(_couplings(outer, signed)[:, :, None, None] * bends, 1)
        pull = total(slopes[:, :, :, None] * signed[None, :, None], 1)
        inner_inner += same_unit * stored(bend)[:, None]
        inner_outer += same_unit * stored(pull)[:, None]
    same_output = identity(m, len(lanes))[None, None]
    outer_outer = own.table[_VALUE][:, :, None, None] * same_output
    inner_outer = stored(inner_outer)
    blocks = jnp.concatenate(
        [
            jnp.concatenate([inner_inner, inner_outer], axis=3),
            jnp.concatenate([inner_outer.swapaxes(0, 1).swapaxes(2, 3), outer_outer], axis=3),
        ],
        axis=2,
    )
    matrix = blocks.swapaxes(1, 2).reshape(k * blocks.shape[2], -1, *lanes)
    if form.outer_bias:
        means = pairs.table[_VALUE][:, -1, None, None] * same_output[0]
        column = flat(jnp.concatenate([slopes[:, -1, :, None] * outer[:, None], means], axis=1))
        matrix = _bordered(matrix, column, slopes.shape[2])
    if student.scales is None:
        return matrix
    return matrix * flat(student.scales)[:, None] * flat(student.scales)[None]


def _bordered(matrix: Matrix, column: Float[Array, "p m *lanes"], padding: int) -> Matrix:
    """Add the rows and columns of an output bias, after those of the zeros beside it."""
    _, m, *lanes = column.shape
    before, untouched = (padding, 0), [(0, 0)] * len(lanes)
    column = jnp.pad(column, [(0, 0), before, *untouched])
    corner = jnp.broadcast_to(identity(m, len(lanes)), (m, m, *lanes))
    last = jnp.concatenate(
        [column.swapaxes(0, 1), jnp.pad(corner, [before, before, *untouched])], 1
    )
    return jnp.concatenate([jnp.concatenate([matrix, column], axis=1), last])
