"""One unit into a pair, and a pair into one unit."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxsing.landscape.arguments import check_network
from jaxsing.network.batches import over_batch
from jaxsing.network.checks import check_range
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.chart import Components
from jaxsing.singular.coordinates import Coordinates, charted, coordinates, located
from jaxsing.singular.pairs import checked_singularity, checked_unit


def split(
    student: MLP, unit: int = 1, *, z: Any = 0.0, u: Any = None, singularity: Any = "opposite"
) -> MLP:
    """Replace a unit (v, w) with the pair (unit, unit + 1) that has the coordinates (v, w, u, z).

    With no `u`, the result computes the same function as `student` at every z. Leading axes of
    `student`, `z` and `u` broadcast into a batch.

    >>> import jaxsing as js
    >>> wide = js.split(js.MLP([[0.3, -0.2]], [0.8]), z=0.5)
    >>> print(wide.inner.tolist(), wide.outer)
    [[-0.3, 0.2], [0.3, -0.2]] [-0.2  0.6]
    """
    check_range("z", z)
    return split_coordinates(student, unit, singularity).replace(z=z, u=u).student


def merge(student: MLP, pair: Any = None, singularity: Any = None) -> MLP:
    """Replace a pair with the one unit (v, w), where the earlier of the two was. It undoes `split`.

    The function changes by O(u²). The arguments, and what happens at w = 0, are as in
    `coordinates`.

    >>> import jaxsing as js
    >>> narrow = js.merge(js.guo.table_1_start())
    >>> print(narrow.inner, narrow.outer)
    [[-0.5125   0.40625]] [-0.96]
    """
    return from_rows(_merged(*charted(coordinates(student, pair, singularity))))


def split_coordinates(student: MLP, unit: int, singularity: Any) -> Coordinates:
    """The coordinates of `split(student, unit)`, at u = 0 and z = 0."""
    check_network("student", student, single=False)
    unit = checked_unit("unit", unit, student.units)
    singularity = checked_singularity(singularity)
    order = np.append(unit - 1, np.delete(np.arange(student.units), unit - 1))
    return located(_split(student, order), (unit, unit + 1), singularity)


@over_batch
def _split(student: MLP, order: Int[Array, " k"]) -> Components:
    rows = to_rows(student)[order]
    v, w = rows[0, :-1], rows[0, -1]
    return Components(v, w, jnp.zeros_like(v), jnp.zeros_like(w), rows[1:])


_merged = over_batch(lambda xi, chart: chart.merged(xi))
