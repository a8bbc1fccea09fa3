"""Gauss–Newton matrices. For one hidden layer they are built without forming the Jacobian."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsing.fitting.algebra import overlaps, whiten
from jaxsing.fitting.objective import Evaluation, Problem, is_penalised, outer_penalty, penalties

_MOST_ENTRIES = 2**21  # Of the part of a Jacobian that exists at once.
_ROWS_PER_WEIGHT = 8


class Sample(NamedTuple):
    """Rows that stand for all, each with the root of the weight that it then has."""

    chosen: Int[Array, " sample"]
    root: Float[Array, "1 sample"]


def sample_rows(problem: Problem) -> Sample | None:
    """Enough rows to estimate the curvature, or `None` if the table is hardly longer than that.

    Heavy rows and unusual ones, such as those of a rare category, are the likeliest to be drawn.
    """
    x, root = problem.rows.x, problem.rows.root[0]
    count = _ROWS_PER_WEIGHT * problem.architecture.size
    if root.size < 2 * count:
        return None
    squares = (root[None] * x) ** 2
    chance = root**2 / (root**2).sum() + (squares / (squares.sum(1)[:, None] + 1e-300)).mean(0)
    ends = jnp.cumsum(chance)
    # One from each stretch of the table, at a random place so that no period can match them.
    places = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    index = jnp.searchsorted(ends, places * ends[-1])
    share = count * chance[index] / ends[-1]
    return Sample(index, (root[index] / jnp.sqrt(share + 1e-300))[None])


def projected_matrix(
    problem: Problem, here: Evaluation, sample: Sample | None
) -> Float[Array, "inner inner"]:
    """Kaufman's matrix for the inner weights, with the output weights always solved for.

    With Z = φ′ ⊗ x, it is (ZᵀZ − ZᵀH (HᵀH + λ)⁻¹ HᵀZ) ⊙ (ββᵀ ⊗ 1).
    """
    return _projected_blocks(problem, here, sample)[0]


def log_volume(problem: Problem, here: Evaluation) -> Float[Array, ""]:
    """log det(1 + JᵀJ/decay): by how much the data have narrowed the range of the weights."""
    architecture = problem.architecture
    prior = jnp.log(problem.decay)
    if not architecture.is_shallow:
        total = jnp.linalg.slogdet(full_matrix(problem, here))[1]
        return total - is_penalised(architecture).sum() * prior
    blocks = _projected_blocks(problem, here, sample_rows(problem))
    inner, outer = (jnp.linalg.slogdet(block)[1] for block in blocks)
    varying = jnp.count_nonzero(problem.error_scale)  # A constant target has nothing to narrow.
    return (
        inner - architecture.inner_size * prior + varying * (outer - architecture.hidden[0] * prior)
    )


def _projected_blocks(
    problem: Problem, here: Evaluation, sample: Sample | None
) -> tuple[Array, Array]:
    zz, hz, hh = _shallow_blocks(problem, here, sample)
    outer = hh + jnp.diag(outer_penalty(problem))
    explained, spread = whiten(outer, hz), _spread_outer(problem, here)
    inner = (zz - explained.T @ explained) * (spread.T @ spread)
    return inner + jnp.diag(penalties(problem)[: len(inner)]), outer


def full_matrix(problem: Problem, here: Evaluation) -> Float[Array, "weights weights"]:
    """JᵀJ for all the weights, with their decay."""
    architecture = problem.architecture
    if not architecture.is_shallow:
        return _from_jacobian(problem, here) + jnp.diag(penalties(problem))
    zz, hz, hh = _shallow_blocks(problem, here, None)
    spread = _spread_outer(problem, here)
    mixed = (spread[:, None] * hz[None]).reshape(-1, len(zz))
    outer = jnp.kron(jnp.eye(architecture.outputs), hh)
    matrix = jnp.block([[zz * (spread.T @ spread), mixed.T], [mixed, outer]])
    return matrix + jnp.diag(penalties(problem))


def _shallow_blocks(problem: Problem, here: Evaluation, sample: Sample | None) -> tuple[Array, ...]:
    """ZᵀZ, HᵀZ and HᵀH, from the sample if there is one."""
    forward, root, size = here.forward, problem.rows.root, problem.architecture.inner_size

    def gram(slope: Array, x: Array, features: Array, root: Array) -> Array:
        z = ((root * slope)[:, None] * x[None]).reshape(size, -1)
        both = jnp.concatenate([z, root * features])
        return overlaps(both, both)

    arrays = [forward.slopes[0], forward.inputs[0], forward.features]
    if sample is not None:
        arrays, root = [array[:, sample.chosen] for array in arrays], sample.root
    matrix = _summed(gram, (*arrays, root), size)
    return matrix[:size, :size], matrix[size:, :size], matrix[size:, size:]


def _spread_outer(problem: Problem, here: Evaluation) -> Float[Array, "outputs inner"]:
    """For each inner weight, the output weights of its unit."""
    units, width = problem.architecture.shapes[0]
    outer = problem.architecture.layers(here.point.weights)[-1]
    return jnp.repeat(outer[:, :units], width, axis=1)


def _from_jacobian(problem: Problem, here: Evaluation) -> Float[Array, "weights weights"]:
    architecture, weights = problem.architecture, here.point.weights

    def gram(forward: Any, root: Array) -> Array:
        slope = architecture.output(architecture.layers(weights)[-1] @ forward.features)[1]

        def of_output(chosen: Array) -> Array:
            pull = chosen[:, None] * root * slope
            deltas = [*architecture.backward(weights, forward, pull), pull]
            pairs = zip(deltas, [*forward.inputs, forward.features], strict=True)
            return jnp.concatenate(
                [(d[:, None] * x[None]).reshape(-1, root.size) for d, x in pairs]
            )

        jacobian = jax.vmap(of_output, out_axes=1)(jnp.eye(architecture.outputs))
        jacobian = jacobian.reshape(architecture.size, -1)
        return overlaps(jacobian, jacobian)

    width = architecture.size * architecture.outputs
    return _summed(gram, (here.forward, problem.rows.root), width)


def _summed(function: Callable[..., Array], arrays: tuple, width: int) -> Array:
    """Sum `function` over parts of the rows, so that memory does not grow with rows × `width`."""
    rows = arrays[-1].size
    count = math.ceil(rows * width / _MOST_ENTRIES)
    if count == 1:
        return function(*arrays)
    length = math.ceil(rows / count)

    def add(part: Array, total: Array) -> Array:
        # The last part is moved back to fit, and its rows that were counted get no weight.
        first = jnp.minimum(part * length, rows - length)
        *some, root = jax.tree.map(
            lambda a: jax.lax.dynamic_slice_in_dim(a, first, length, 1), arrays
        )
        fresh = first + jnp.arange(length)[None] >= part * length
        return total + function(*some, jnp.where(fresh, root, 0.0))

    return jax.lax.fori_loop(0, count, add, jnp.zeros(jax.eval_shape(function, *arrays).shape))
