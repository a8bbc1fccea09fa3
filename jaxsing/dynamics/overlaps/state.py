"""The order parameters as one vector: Q's upper triangle, R, w, T's upper triangle and v."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsing.dynamics.overlaps.parameters import OrderParameters
from jaxsing.network.checks import check_range
from jaxsing.network.memory import require_memory

Vector = Float[np.ndarray, " entries"]

_LARGEST_START = 1e6  # 1 − ρ² has lost as many digits as an overlap has before the point.
_ROUNDING = 1e-12  # Of the largest overlap.


class Widths(NamedTuple):
    """The numbers of units. Student and teacher together are K + M units, the student's first."""

    student: int
    teacher: int

    @property
    def pairs(self) -> int:
        """The number of entries that Q has in the vector."""
        return self.student * (self.student + 1) // 2

    @property
    def moving(self) -> int:
        """The number of entries that belong to the student. They come first."""
        return self.pairs + self.student * (self.teacher + 1)

    def require_memory(self) -> None:
        """Refuse widths whose equations would not fit."""
        terms = self.pairs * sum(self) ** 2
        what = f"the equations of {self.student:,} units that learn {self.teacher:,}"
        require_memory(what, 8 * 16 * (terms + self.moving**2))


@functools.lru_cache(maxsize=64)
def places(widths: Widths) -> tuple[Int[np.ndarray, "K+M K+M"], Int[np.ndarray, " K+M"]]:
    """Where each overlap, and each output weight, lies in the vector."""
    k, m = widths
    overlaps = np.zeros((k + m, k + m), int)
    overlaps[np.triu_indices(k)] = np.arange(widths.pairs)
    overlaps[:k, k:] = widths.pairs + np.arange(k * m).reshape(k, m)
    overlaps[k:, k:][np.triu_indices(m)] = widths.moving + np.arange(m * (m + 1) // 2)
    outer = np.append(widths.moving - k + np.arange(k), overlaps.max() + 1 + np.arange(m))
    return np.maximum(overlaps, overlaps.T), outer


def pack(order: OrderParameters) -> tuple[Widths, Vector]:
    """The vector of one student, after a check that networks can have these overlaps."""
    if order.batch_shape:
        raise ValueError(f"the start must be one student, got a batch of shape {order.batch_shape}")
    widths = Widths(*order.R.shape)
    widths.require_memory()
    for name in "QRTwv":
        check_range(name, getattr(order, name), at_least=-_LARGEST_START, at_most=_LARGEST_START)
    for name, matrix in [("Q", order.Q), ("T", order.T)]:
        if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
            raise ValueError(f"{name} must be symmetric")
    overlaps, outer = places(widths)
    vector = np.empty(outer[-1] + 1)
    vector[overlaps] = np.block([[order.Q, order.R], [order.R.T, order.T]])
    vector[outer] = np.append(order.w, order.v)
    spectrum = np.linalg.eigvalsh(vector[overlaps])
    if spectrum[0] < -_ROUNDING * spectrum[-1]:
        raise ValueError(
            "no networks have these overlaps: [[Q, R], [Rᵀ, T]] must be positive semidefinite, "
            f"and it has the eigenvalue {spectrum[0]:.3g}"
        )
    return widths, vector


def unpack(vectors: Float[np.ndarray, "*batch entries"], like: OrderParameters) -> OrderParameters:
    """The inverse of `pack`, for any number of students of the teacher of `like`."""
    widths = Widths(*like.R.shape)
    k, (overlaps, outer) = widths.student, places(widths)
    Q, R, w = (vectors[..., index] for index in (overlaps[:k, :k], overlaps[:k, k:], outer[:k]))
    return OrderParameters(Q, R, like.T, w, like.v, inputs=like.inputs)
