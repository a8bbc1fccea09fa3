"""The singular line that the best narrower student makes."""

from typing import Any

from jaxsing.basins.best import best_student
from jaxsing.landscape.arguments import check_networks
from jaxsing.network.checks import whole_number
from jaxsing.network.mlp import MLP
from jaxsing.singular.line import SingularLine
from jaxsing.singular.line_analysis import line_through
from jaxsing.singular.pairs import checked_singularity, checked_unit


def singular_line(
    teacher: MLP, narrow: MLP | int | None = None, *, unit: int = 1, singularity: Any = "opposite"
) -> SingularLine:
    """Split one unit of a narrower student into a line of critical points, and analyse it.

    Args:
        teacher: The network that is learned.
        narrow: The student with one unit fewer than those on the line. A number stands for the
            `best_student` of that width, and the default is one unit fewer than the teacher.
            Your own is first settled on the critical point beside it, which may be a saddle.
        unit: Which of its units to split, counted from 1.
        singularity: `"opposite"`, `"overlap"` or that `Singularity`.

    >>> import jaxsing as js
    >>> line = js.singular_line(js.guo.teacher())
    >>> print(f"{line.eigenvalues[0]:.5e} {line.eigenvalues[1]:.4e}", line.stability)
    1.84780e-03 -6.5429e-07 Stability(inside='saddle', outside='saddle')
    """
    check_networks(teacher, teacher, "teacher")
    if not isinstance(narrow, MLP):
        units = max(teacher.units - 1, 1) if narrow is None else whole_number("narrow", narrow)
        # Bad arguments should not have to wait for the search.
        checked_unit("unit", unit, units)
        checked_singularity(singularity)
        narrow = best_student(teacher, units).student
    return line_through(narrow, teacher, unit, singularity)
