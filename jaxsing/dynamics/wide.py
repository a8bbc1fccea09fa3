"""A run on many inputs: take it into its span, and bring its results back, under JAX's transforms.

A basis has no derivative where units coincide, so it is held still. A change within the span then
goes through the reduced flow. A change outside it leaves the overlaps alone, and is only mixed
among the units, in the same way in every direction. One spare direction shows how.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import Problem, State
from jaxsing.dynamics.radau import Path
from jaxsing.dynamics.rules import Rule
from jaxsing.dynamics.sensitivity import Change, respond
from jaxsing.dynamics.span import Span, project, reduced_inputs
from jaxsing.dynamics.tangents import first_order
from jaxsing.dynamics.track import survey
from jaxsing.landscape.exact import fisher
from jaxsing.landscape.task import Task
from jaxsing.network.checks import is_traced
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, host_rows, to_rows


class Wide(NamedTuple):
    """What a reduced run keeps of the networks that it was given."""

    span: Span
    teacher: MLP
    start: Float[Array, "k n"] | None  # The inner weights, if there can be derivatives in them.


def narrow(task: Task, student: MLP, teacher: MLP, traced: bool) -> tuple[MLP, MLP, Wide | None]:
    """The student and the teacher to run, and the way back if they are not the ones given."""
    inputs = reduced_inputs(task, student.units, teacher.units, student.inputs)
    # Traced code must call back to the host for a basis, which pays only for many inputs.
    if student.inputs <= (2 * inputs + 4 if traced else inputs):
        return student, teacher, None
    if is_traced((student, teacher)):
        return _narrow_traced(Task(task.form, task.teacher_form), student, teacher, inputs + 1)
    small_teacher, small, span = project(task, host_rows(teacher), host_rows(student))
    networks = from_rows(small, task.form), from_rows(small_teacher, task.teacher_form)
    return *networks, Wide(span, teacher, None)


@eqx.filter_jit
def _narrow_traced(task: Task, student: MLP, teacher: MLP, d: int) -> tuple[MLP, MLP, Wide]:
    def on_host(teacher: Any, student: Any) -> tuple:
        small_teacher, small, span = project(task, np.asarray(teacher), np.asarray(student), 1)
        small_teacher = np.broadcast_to(small_teacher, small.shape[:-2] + small_teacher.shape[-2:])
        return small_teacher, small, span

    def shaped(*shape: int, kind: type = float) -> Any:
        return jax.ShapeDtypeStruct(shape, kind)

    k, n = student.inner.shape
    rows = shaped(*task.teacher_form.shape(teacher.units, d)), shaped(*task.form.shape(k, d))
    small_teacher, small, span = jax.pure_callback(
        on_host,
        (*rows, Span(shaped(d, n), shaped(k, n), shaped(k, d), shaped(kind=bool))),
        *jax.lax.stop_gradient((to_rows(teacher), to_rows(student))),
        vmap_method="expand_dims",
    )

    def reduced(network: MLP, rows: Array) -> MLP:
        change = (network.inner - jax.lax.stop_gradient(network.inner)) @ span.basis.T
        return eqx.tree_at(lambda net: net.inner, network, rows[: network.units, :d] + change)

    wide = Wide(span, teacher, student.inner)
    return reduced(student, small), reduced(teacher, small_teacher), wide


@eqx.filter_custom_jvp
def widen(
    wide: Wide, rows: Path, run: tuple[Problem, State, Array], *, kind: type[Rule], budget: int
) -> Path:
    """The rows on all inputs. `run` has the problem, the start and the time of each."""

    def on_host(span: Span, rows: Any) -> np.ndarray:
        return Span(*map(np.asarray, span)).lift(np.asarray(rows))

    d, n = wide.span.basis.shape
    result = jax.ShapeDtypeStruct((*rows.shape[:-1], rows.shape[-1] - d + n), float)
    span = jax.tree.map(lambda leaf: leaf[None], wide.span)
    return jax.pure_callback(on_host, result, span, rows, vmap_method="expand_dims")


@widen.def_jvp
def _widen_derivative(primals: tuple, tangents: tuple, **policy: Any) -> tuple[Path, Path]:
    (wide, rows, run), (d_wide, d_rows, _) = first_order(primals), tangents
    basis, (k, d) = wide.span.basis, wide.span.reduced.shape
    d_rows = jnp.zeros_like(rows) if d_rows is None else d_rows
    d_inner = d_rows[..., :d] @ basis
    if d_wide.start is not None or d_wide.teacher.inner is not None:
        given = [(d_wide.start, wide.start), (d_wide.teacher.inner, wide.teacher.inner)]
        change = jnp.concatenate([jnp.zeros_like(a) if d_a is None else d_a for d_a, a in given])
        mixing = _mixing(run, k, len(change) - k, d - 1, **policy)
        d_inner += mixing @ (change - change @ basis.T @ basis)
    return widen(wide, rows, run, **policy), jnp.concatenate([d_inner, d_rows[..., d:]], axis=-1)


def _mixing(
    run: tuple[Problem, State, Array],
    k: int,
    m: int,
    spare: int,
    *,
    kind: type[Rule],
    budget: int,
) -> Float[Array, "times rows k+m"]:
    """How far each row is along the `spare` input at each time, for each unit that starts on it."""
    problem, start, times = run
    track = survey(kind, problem, start, times.max(), budget)
    still = jax.tree.map(lambda _: None, problem)

    def response(moved: Float[Array, " k+m"]) -> Array:
        weights = jnp.zeros_like(start.weights).at[:k, spare].set(moved[:k])
        teacher = jnp.zeros_like(problem.teacher).at[:m, spare].set(moved[k:])
        change = Change(still._replace(teacher=teacher), None, weights)
        return respond(kind, track, times, change)[..., spare]

    # Where this is NaN, so is the change within the span.
    return jnp.nan_to_num(jax.vmap(response, out_axes=-1)(jnp.eye(k + m)))


def spectrum_on(inputs: int, student: MLP) -> Float[Array, " p"]:
    """The Fisher matrix's eigenvalues, were the student on this many inputs.

    Each input that the student does not use adds the same k of them.
    """
    k, d = student.inner.shape
    matrix = fisher(
        eqx.tree_at(lambda net: net.inner, student, jnp.pad(student.inner, [(0, 0), (0, 1)]))
    )
    width = d + 1 + (student.inner_bias is not None) + math.prod(student.output_shape)
    unused = np.isin(np.arange(len(matrix)), d + width * np.arange(k))
    values = jnp.concatenate([jnp.linalg.eigvalsh(matrix[np.ix_(b, b)]) for b in (~unused, unused)])
    copies, order = np.repeat([1, inputs - d], [len(matrix) - k, k]), values.argsort()
    return jnp.repeat(values[order], jnp.asarray(copies)[order], total_repeat_length=copies.sum())
