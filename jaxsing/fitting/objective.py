"""What is minimised: the weighted sum of squared errors, plus decay times the squared weights."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.fitting.algebra import overlaps, solve, times
from jaxsing.fitting.architecture import Architecture, Forward, Vector

Number = Float[Array, ""]


class Rows(NamedTuple):
    """The data, in standard units. Rows of weight zero pad it to a size that is compiled."""

    x: Float[Array, "width rows"]
    y: Float[Array, "outputs rows"]
    drive: Float[Array, "outputs rows"]  # The drive of the output layer that would give y.
    root: Float[Array, "1 rows"]  # Of each row's weight.


class Problem(NamedTuple):
    """The data and the settings. All but the architecture are run-time values."""

    architecture: Architecture
    rows: Rows
    error_scale: Float[Array, " outputs"]  # From squared errors to the user's units.
    decay: Number
    ridge: Number  # More decay for the output weights alone, so that Cholesky's method works.
    rate: Number
    goal: Number


class Point(NamedTuple):
    """A network and how good it is."""

    weights: Vector
    objective: Number
    error: Number  # In the user's units.


class Evaluation(NamedTuple):
    """A point, with what its derivatives need."""

    point: Point
    forward: Forward
    pull: Float[Array, "outputs rows"]  # ∂(half the objective)/∂(the output's drive)


def is_penalised(architecture: Architecture) -> Float[np.ndarray, " weights"]:
    """1 for the weights that decay, which are all but the output biases."""
    mask = np.ones(architecture.size)
    architecture.layers(mask)[-1][:, architecture.hidden[-1] :] = 0
    return mask


def outer_penalty(problem: Problem) -> Float[Array, " width"]:
    """The decay of one output's weights."""
    mask = problem.architecture.layers(is_penalised(problem.architecture))[-1][0]
    return problem.decay * mask + problem.ridge


def penalties(problem: Problem) -> Vector:
    """The decay of each weight."""
    architecture = problem.architecture
    inner = jnp.full(architecture.inner_size, problem.decay)
    return jnp.concatenate([inner, jnp.tile(outer_penalty(problem), architecture.outputs)])


def as_given(problem: Problem, weights: Vector) -> Evaluation:
    """Evaluate all the weights as they are."""
    architecture, rows = problem.architecture, problem.rows
    forward = architecture.forward(weights, rows.x)
    output, slope = architecture.output(architecture.layers(weights)[-1] @ forward.features)
    residual = rows.root * (output - rows.y)
    point = _point(problem, weights, residual, residual)
    return Evaluation(point, forward, rows.root * slope * residual)


def by_cholesky(problem: Problem, weights: Vector) -> Evaluation:
    """Evaluate with the output weights that solve the normal equations."""
    rows, forward = problem.rows, problem.architecture.forward(weights, problem.rows.x)
    weighted = rows.root**2 * forward.features
    gram = overlaps(weighted, forward.features) + jnp.diag(outer_penalty(problem))
    return _projected(problem, weights, forward, solve(gram, overlaps(weighted, rows.drive)).T)


def by_pseudo_inverse(problem: Problem, weights: Vector) -> Evaluation:
    """Evaluate with the output weights β = H⁺T: the paper's forward phase."""
    rows, forward = problem.rows, problem.architecture.forward(weights, problem.rows.x)
    width = len(forward.features)
    # Decay is further rows of H, with targets of zero.
    matrix = jnp.vstack([(rows.root * forward.features).T, jnp.diag(outer_penalty(problem) ** 0.5)])
    cut_off = 10 * jnp.maximum(jnp.count_nonzero(rows.root), width) * np.finfo(float).eps
    inverse = jnp.linalg.pinv(matrix, cut_off)[:, :-width]
    return _projected(problem, weights, forward, overlaps(rows.root * rows.drive, inverse))


def gradient(problem: Problem, here: Evaluation) -> Vector:
    """Of half the objective. Where the output weights were solved for, their part is zero."""
    (weights, _, _), forward, pull = here
    deltas = [*problem.architecture.backward(weights, forward, pull), pull]
    inputs = [*forward.inputs, forward.features]
    parts = [overlaps(delta, x).ravel() for delta, x in zip(deltas, inputs, strict=True)]
    return jnp.concatenate(parts) + penalties(problem) * weights


def _projected(
    problem: Problem, weights: Vector, forward: Forward, outer: Float[Array, "outputs width"]
) -> Evaluation:
    architecture, rows = problem.architecture, problem.rows
    weights = jnp.concatenate([weights[: architecture.inner_size], outer.ravel()])
    drive = times(outer, forward.features)
    residual, error = (
        rows.root * miss for miss in (drive - rows.drive, architecture.output(drive)[0] - rows.y)
    )
    return Evaluation(_point(problem, weights, residual, error), forward, rows.root * residual)


def _point(problem: Problem, weights: Vector, residual: Array, error: Array) -> Point:
    objective = (residual**2).sum(1).sum() + (penalties(problem) * weights**2).sum()
    return Point(weights, objective, (problem.error_scale * (error**2).sum(1)).sum())
