"""The same starts, swept for each value of a teacher's angle, its norm or the rate."""

from typing import Any

import numpy as np

from jaxsing.basins.axes import batch_axes
from jaxsing.basins.result import Basins
from jaxsing.basins.sweep import sweep
from jaxsing.basins.teachers import vary_teacher
from jaxsing.basins.values import checked_values
from jaxsing.dynamics.arguments import rate_pair
from jaxsing.landscape.arguments import checked_task
from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, host_rows


def scan(
    students: MLP,
    teacher: Any,
    t_end: Any = None,
    *,
    angle: Any = None,
    norm: Any = None,
    rate: Any = 1.0,
    pair: tuple[int, int] = (1, 2),
    axes: dict[str, Any] | None = None,
    **options: Any,
) -> Basins:
    """Sweep the same starts for each value of `angle`, `norm` or `rate`, or for each combination.

    Each list gives the result an axis of that name, in that order and before those of the starts.
    `share_table(along="angle")` then gives the share of each outcome, and `plot()` draws it.

    Args:
        students: The starts, as for `sweep`.
        teacher: The one network to vary.
        t_end: As for `sweep`.
        angle: Between two of the teacher's units. See `vary_teacher`.
        norm: Of those two units.
        rate: η. In a tuple `(inner, outer)`, a list gives the axis `rate_inner` or `rate_outer`.
        pair: The two units, counted from 1.
        axes: The name and the values of each axis of the starts.
        options: Any others of `sweep`.

    >>> import jaxsing as js
    >>> basins = js.scan(js.guo.table_1_start(), js.guo.teacher(), 6000, rate=[1, 1000])
    >>> basins.share_table(along="rate").query("count > 0")[["rate", "outcome"]].values.tolist()
    [[1.0, 'PLATEAU'], [1000.0, 'SOLVED']]
    """
    checked_task(students, teacher, None, None, name="students")
    layers, (inner, outer) = isinstance(rate, tuple), rate_pair(rate)
    rates = {"rate_inner": inner, "rate_outer": outer} if layers else {"rate": rate}
    shapes = {name: v for name, v in [("angle", angle), ("norm", norm)] if v is not None}
    given = {name: checked_values(name, values) for name, values in (shapes | rates).items()}
    varied = {name: values for name, values in given.items() if values.ndim}
    if not varied:
        raise ValueError("scan needs a list of values for angle, norm or rate; for none, use sweep")
    own = dict(batch_axes(students, axes))
    if clash := sorted(own.keys() & varied.keys()):
        raise ValueError(f"axes cannot be named {clash[0]!r}, because the scan has that axis")
    named = varied | own

    def spread(*names: str) -> list[int]:
        return [len(values) if name in names else 1 for name, values in named.items()]

    if shapes and not isinstance(teacher, MLP):
        raise ValueError(
            f"{' and '.join(shapes)} can be varied for a teacher, but not for a data set"
        )
    if shapes:
        teacher = vary_teacher(teacher, **shapes, pair=pair)
    if shapes and teacher.batch_shape:
        rows = host_rows(teacher)
        teacher = from_rows(rows.reshape(*spread(*shapes), *rows.shape[-2:]), Form.of(teacher))
    parts = tuple(np.reshape(given[name], spread(name) if name in varied else ()) for name in rates)
    return sweep(
        students, teacher, t_end, rate=parts if layers else parts[0], axes=named, **options
    )
