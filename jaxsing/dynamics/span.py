"""The few input directions that a flow on standard Gaussian inputs ever uses.

The loss depends on the inner weights only through their overlaps. So the units stay in the span
of the teacher's units and the start's, and the flow can run in an orthonormal basis of that span.
Everything here is NumPy, on rows with the batch first.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxsing.landscape.task import Task
from jaxsing.network.form import Form

Rows = Float[np.ndarray, "*batch rows width"]
Vectors = Float[np.ndarray, "*batch count length"]

_SAME = 5e-14  # Of a unit's length. Projecting leaves less noise than this.
_RANK_CUTOFF = 1e-12  # As in `outside_teacher`.


class Span(NamedTuple):
    """The way back from reduced rows, for each start."""

    basis: Float[np.ndarray, "*batch d n"]  # Orthonormal. The teacher lies in its first m rows.
    start: Float[np.ndarray, "*batch k n"]  # The inner weights,
    reduced: Float[np.ndarray, "*batch k d"]  # and the same in the basis.
    symmetric: Bool[np.ndarray, "*batch"]  # The start has an exact coincidence.

    def lift(self, rows: Rows) -> Rows:
        """Students' rows on all n inputs. Their batch broadcasts against that of the starts.

        A unit that has not moved comes back exactly, and so does any symmetry of the start.
        """
        k, d = self.reduced.shape[-2:]
        reduced = rows[..., :k, :d]
        with np.errstate(all="ignore"):
            inner = _snap(reduced @ self.basis, self.symmetric)
        np.copyto(inner, self.start, where=(reduced == self.reduced).all(-1, keepdims=True))
        return _with_inner(rows, d, inner)


def reduced_inputs(task: Task, units: int, teacher_units: int, inputs: int) -> int:
    """The number of inputs that the flow needs. Project only if that is below `inputs`.

    Two directions outside the teacher let the diagnosis see that rotations there cost nothing.
    """
    if task.data is not None or task.covariance is not None:
        return inputs
    return min(inputs, teacher_units + max(units, 2))


def project(task: Task, teacher: Rows, students: Rows, spare: int = 0) -> tuple[Rows, Rows, Span]:
    """The reduced teacher, the reduced students, and the way back. The two batches broadcast.

    The reduced teacher is that of `project_teacher`. Each of the two blocks of the basis is as
    close as can be to the units that it comes from. Then a symmetry that permutes or flips
    units permutes or flips the reduced inputs, where `find_ties` can see it.
    `spare` adds directions that no unit uses.
    """
    start, own = _inner(task.form, students), _inner(task.teacher_form, teacher)
    (k, n), m = start.shape[-2:], own.shape[-2]
    batch, rest = np.broadcast_shapes(start.shape[:-2], own.shape[:-2]), max(k, 2) + spare
    turn, used, axes = _axes(own)
    vectors = np.zeros((*batch, m + rest, n))
    vectors[..., :m, :], vectors[..., m : m + k, :] = axes, _unit(start)

    # Householder's basis is orthonormal at any rank. The directions that a teacher of low rank
    # leaves over are chosen last, so that no student has a part in them.
    unused = np.concatenate([~used, np.zeros((*used.shape[:-1], rest), bool)], axis=-1)
    order = np.broadcast_to(unused, vectors.shape[:-1]).argsort(axis=-1, kind="stable")
    basis = _pick(np.linalg.qr(_pick(vectors, order).mT)[0].mT, order.argsort(-1))
    basis[..., :m, :] = turn @ np.where(used[..., None], axes, basis[..., :m, :])
    beyond = basis[..., m : m + k, :]
    left, _, right = np.linalg.svd(vectors[..., m : m + k, :] @ beyond.mT)
    basis[..., m : m + k, :] = left @ right @ beyond

    symmetric = np.broadcast_to(_has_coincidence(start), batch)
    with np.errstate(all="ignore"):
        reduced = _snap(start @ basis.mT, symmetric)
    span = Span(basis, np.broadcast_to(start, (*batch, k, n)), reduced, symmetric)
    return project_teacher(task, teacher, m + rest), _with_inner(students, n, reduced), span


def project_teacher(task: Task, teacher: Rows, inputs: int) -> Rows:
    """The teacher on the reduced `inputs`, with zeros in all but the first m of them."""
    own = _inner(task.teacher_form, teacher)
    turn, _, axes = _axes(own)
    reduced = np.zeros((*own.shape[:-1], inputs))
    reduced[..., : own.shape[-2]] = _snap(own @ axes.mT @ turn.mT, _has_coincidence(own))
    return _with_inner(teacher, own.shape[-1], reduced)


def lift_limits(task: Task, teacher: Rows, limits: Vectors) -> Vectors:
    """`Attractors.inner` on all inputs, as a sweep that was not reduced gives it.

    `teacher` is the full one, with any batch broadcasting against that of `limits`. Those are in
    view, so they end in the student's bias if it has one.
    """
    form, own = task.teacher_form, _inner(task.teacher_form, teacher)
    m, d = own.shape[-2], limits.shape[-1] - task.form.inner_bias
    reduced = project_teacher(task, teacher, d)
    active = (teacher[..., :m, -form.outputs :] != 0).any(-1, keepdims=True)
    inside, fixed = _inside_and_fixed(active * own)
    small_inside, small_fixed = _inside_and_fixed(active * reduced[..., :m, :d])
    turn, _, axes = _axes(own)
    part = (limits[..., :d] @ small_inside.mT @ small_inside)[..., :m] @ turn @ axes
    inner = part @ inside.mT @ inside + limits[..., :d] @ small_fixed.mT * fixed
    lifted = _with_inner(limits, d, inner)

    # A solution's units are copies of the teacher's, to the last bit.
    small, full = (_in_view(task, rows) for rows in (reduced, teacher))
    for unit in range(m):
        for sign in (1, -1):
            gap = np.abs(limits - sign * small[..., unit, None, :]).max(-1, keepdims=True)
            copies = gap <= _SAME * np.abs(small[..., unit, None, :]).max(-1, keepdims=True)
            np.copyto(lifted, sign * full[..., unit, None, :], where=copies)
    return lifted + 0.0


def _inner(form: Form, rows: Rows) -> Vectors:
    return rows[..., : rows.shape[-2] - form.outer_bias, : -form.outputs - form.inner_bias]


def _with_inner(rows: Rows, inputs: int, inner: Vectors) -> Rows:
    """`rows`, with `inner` in place of their first `inputs` columns."""
    *batch, units, length = inner.shape
    result = np.zeros((*batch, rows.shape[-2], length + rows.shape[-1] - inputs))
    result[..., :units, :length], result[..., length:] = inner, rows[..., inputs:]
    return result


def _in_view(task: Task, teacher: Rows) -> Vectors:
    """The teacher's inner weights as `Setting.teacher` has them."""
    form, inner = task.teacher_form, _inner(task.teacher_form, teacher)
    if task.form.inner_bias:
        bias = teacher[..., : inner.shape[-2], inner.shape[-1], None] * form.inner_bias
        inner = np.concatenate([inner, bias], axis=-1)
    return _unit(inner) if form.rescales else inner


def _unit(vectors: Vectors) -> Vectors:
    """Directions, or zeros where there is none."""
    with np.errstate(all="ignore"):
        scaled = vectors / np.abs(vectors).max(-1, keepdims=True)
        scaled /= np.sqrt(np.vecdot(scaled, scaled))[..., None]
    scaled[~np.isfinite(scaled[..., 0])] = 0.0
    return scaled


def _axes(inner: Vectors) -> tuple[Vectors, Bool[np.ndarray, "*batch m"], Vectors]:
    """The left singular vectors of the directions, which ones count, and those on the right."""
    axes, lengths, turn = np.linalg.svd(_unit(inner).mT, full_matrices=False)
    used = lengths > _SAME
    return turn.mT, used, axes.mT * used[..., None]


def _inside_and_fixed(inner: Vectors) -> tuple[Vectors, Vectors]:
    """A basis of the span, and the direction outside it that `_up_to_rotation` turns units to."""
    axes, lengths, _ = np.linalg.svd(inner.mT, full_matrices=False)
    inside = axes.mT * (lengths > _RANK_CUTOFF * lengths[..., :1])[..., None]
    least_used = np.sqrt(np.abs(1 - (inside**2).sum(-2, keepdims=True))).argmax(-1, keepdims=True)
    axis = 1.0 * (np.arange(inner.shape[-1]) == least_used)
    return inside, _unit(axis - axis @ inside.mT @ inside)


def _pick(vectors: Vectors, order: Any) -> Vectors:
    in_order = (np.diff(order) > 0).all()
    return vectors if in_order else np.take_along_axis(vectors, order[..., None], axis=-2)


def _has_coincidence(inner: Vectors) -> Bool[np.ndarray, "*batch"]:
    """Whether a weight is zero, or two are equal or opposite."""
    sizes = np.abs(inner).reshape(*inner.shape[:-2], inner.shape[-2] * inner.shape[-1])
    sizes.sort(axis=-1)
    return (sizes[..., 0] == 0) | (sizes[..., 1:] == sizes[..., :-1]).any(-1)


def _snap(inner: Vectors, wanted: Bool[np.ndarray, "*batch"]) -> Vectors:
    """In place, make weights zero, equal or opposite where only rounding says that they are not."""
    wanted = wanted & np.isfinite(inner).all((-2, -1)) if wanted.any() else wanted
    if not wanted.any():
        return inner
    chosen = inner[wanted]
    noise = _SAME * np.vecdot(chosen, _unit(chosen))[..., None]
    sizes = np.where(np.abs(chosen) <= noise, 0.0, np.abs(chosen)).reshape(len(chosen), -1)
    order = sizes.argsort(-1)
    ranked = np.take_along_axis(sizes, order, -1)
    noise = np.take_along_axis(noise[..., 0], order // chosen.shape[-1], -1)
    # Each weight that is close to the next smaller one takes the first value of their run.
    ranked[:, 1:] *= np.diff(ranked) > np.minimum(noise[:, 1:], noise[:, :-1])
    np.put_along_axis(sizes, order, np.maximum.accumulate(ranked, -1), -1)
    inner[wanted] = np.sign(chosen) * sizes.reshape(chosen.shape) + 0.0
    return inner
