"""Families of teachers."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.basins.values import checked_values
from jaxsing.landscape.arguments import check_type
from jaxsing.network.checks import bounded
from jaxsing.network.form import Form
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows, own_copy
from jaxsing.singular.pairs import choose_pair

_PARALLEL = 1e-12  # The sine below which two units span no plane.


def vary_teacher(
    teacher: MLP, *, angle: Any = None, norm: Any = None, pair: tuple[int, int] = (1, 2)
) -> MLP:
    """Set the angle between two units of a teacher, or their norm. Each list gives a batch axis.

    Args:
        teacher: The network to vary. Its output weights and other units stay as they are.
        angle: In radians, from 0 to π. The first unit of the pair keeps its direction, and the
            second turns in the plane of the two.
        norm: The length of the inner weights of both units, or of a teacher's only unit.
        pair: The two units, counted from 1.

    >>> import jaxsing as js
    >>> js.vary_teacher(js.guo.teacher(), angle=[0.5, 1.0, 1.5], norm=[1, 2]).batch_shape
    (3, 2)
    """
    check_type("teacher", teacher, single=True)
    if angle is None and norm is None:
        raise ValueError("vary_teacher needs an angle or a norm, as in angle=[0.5, 1.0]")
    if teacher.units == 1 and angle is not None:
        raise ValueError("teacher must have at least 2 units to have an angle, got 1")
    numbers = (1,) if teacher.units == 1 else choose_pair(teacher, pair, "overlap")[0]
    rows, units = host_rows(teacher), [number - 1 for number in numbers]
    inner = bounded("teacher.inner", rows[units, : teacher.inputs])
    lengths = np.linalg.norm(inner, axis=1, keepdims=True)
    if not lengths.all():
        raise ValueError(f"teacher's unit {numbers[lengths.argmin()]} is zero: it has no direction")
    angles = None if angle is None else checked_values("angle", angle, at_most=np.pi)
    norms = None if norm is None else checked_values("norm", norm)
    shape = tuple(len(values) for values in (angles, norms) if values is not None and values.ndim)
    require_memory(f"teachers of shape {shape}", 32 * rows.size * math.prod(shape))

    directions = inner / lengths if angles is None else _at_angles(inner / lengths, angles)
    if norms is not None:
        directions = np.expand_dims(directions, -3) if norms.ndim else directions
        lengths = norms[..., None, None]
    rows = np.tile(rows, (*shape, 1, 1))
    rows[..., units, : teacher.inputs] = directions * lengths
    return own_copy(rows, Form.of(teacher))


def _at_angles(
    directions: Float[np.ndarray, "2 n"], angles: Float[np.ndarray, "*angles"]
) -> Float[np.ndarray, "*angles 2 n"]:
    first, second = directions
    if len(first) == 1 and not np.isin(angles, [0, np.pi]).all():
        raise ValueError("teacher has one input, so the angle between its units is 0 or π")
    if np.linalg.norm(second - (second @ first) * first) < _PARALLEL:
        second = np.eye(len(first))[np.abs(first).argmin()]
    across = second - (second @ first) * first
    across -= (across @ first) * first  # Once more, for units that are nearly parallel.
    across /= np.linalg.norm(across) or 1.0
    # sin π rounds to 1e-16, which would leave opposite units not quite opposite.
    sine = np.sin(np.minimum(angles, np.pi - angles))
    turned = np.cos(angles)[..., None] * first + sine[..., None] * across
    return np.stack([np.broadcast_to(first, turned.shape), turned], axis=-2)
