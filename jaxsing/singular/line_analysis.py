"""Find the singular line through a narrower student, and judge its stability."""

from typing import Any

import jax
import numpy as np

from jaxsing.landscape.arguments import check_network, check_networks
from jaxsing.network.checks import check_range, is_traced
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import to_rows
from jaxsing.singular.critical import REACH, CriticalPoint, settle
from jaxsing.singular.expansion import splitting_matrix
from jaxsing.singular.line import SingularLine, Stability
from jaxsing.singular.pairs import checked_singularity, checked_unit

_splitting_matrix = jax.jit(splitting_matrix)


def line_through(
    narrow: MLP, teacher: MLP, unit: int = 1, singularity: Any = "opposite"
) -> SingularLine:
    """The line that splits a unit of the critical point beside `narrow`."""
    check_network("narrow", narrow, single=True)
    check_networks(narrow, teacher, "narrow")
    if is_traced((narrow, teacher)):
        raise TypeError("a singular line cannot be found under jit, vmap or grad")
    check_range("narrow.inner", narrow.inner)
    check_range("narrow.outer", narrow.outer)
    unit, singularity = checked_unit("unit", unit, narrow.units), checked_singularity(singularity)
    size = narrow.units * (narrow.inputs + 1)
    require_memory(f"a singular line of {size:,} weights", 6 * 8 * size**2)

    target = np.asarray(to_rows(teacher))
    point = settle(np.asarray(to_rows(narrow)), target)
    if point is None:
        raise ValueError(
            f"narrow is not within {REACH:.0%} of a critical point, so no line of them passes "
            "through it; train it first with flow, or leave it out to use the best student"
        )
    v, w = point.weights[unit - 1, :-1], float(point.weights[unit - 1, -1])
    if w**2 <= point.rounding:
        raise ValueError(f"unit {unit} has no output weight to share, so it cannot be split")
    H, eigenvalues, directions = _diagonalise(point, target, unit - 1)
    return SingularLine(
        v=v,
        w=w,
        loss=point.loss,
        H=H,
        eigenvalues=eigenvalues,
        directions=directions,
        stability=Stability(*(_verdict(side * eigenvalues, point.signs) for side in (1, -1))),
        narrow=MLP(point.weights[:, :-1], point.weights[:, -1]),
        teacher=teacher,
        pair=(unit, unit + 1),
        singularity=singularity,
    )


def _diagonalise(point: CriticalPoint, teacher: np.ndarray, index: int) -> tuple[np.ndarray, ...]:
    """H, and its eigenvalues and eigenvectors in a fixed order and with fixed signs."""
    H, shifted = (
        np.asarray(_splitting_matrix(weights, teacher, index))
        for weights in (point.weights, point.weights + point.doubt)
    )
    values, vectors = np.linalg.eigh(H)
    v = point.weights[index, :-1]
    noise = point.rounding / (1 + v @ v) + np.linalg.norm(shifted - H)
    values = np.where((np.abs(values) <= noise) | point.solved, 0.0, values)
    order = np.argsort(-np.abs(values), kind="stable")
    directions = vectors.T[order]
    largest = np.take_along_axis(directions, np.abs(directions).argmax(1, keepdims=True), 1)
    return H, values[order], directions * np.sign(largest) + 0.0


def _verdict(growth: np.ndarray, narrow_signs: np.ndarray) -> str:
    """In ξ the Hessian has two blocks: the narrow student's own, and −(1 − z²) H for u."""
    if (growth > 0).any():
        return "saddle" if (growth < 0).any() else "repels"
    if (narrow_signs < 0).any():
        return "saddle"
    return "attracts" if (growth < 0).all() and (narrow_signs > 0).all() else "marginal"
