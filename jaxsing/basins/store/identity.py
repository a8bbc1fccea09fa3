"""Everything that decides a sweep's results, in short texts that say what differs."""

from typing import Any

import numpy as np

from jaxsing.basins.axes import Axis
from jaxsing.basins.batch import Job
from jaxsing.basins.deferred import Deferred
from jaxsing.basins.dispatch import Inputs
from jaxsing.basins.starts import digest
from jaxsing.network.mlp import MLP

_MOST_SPELT_OUT = 12  # Numbers.


def made_from(
    students: MLP, job: Job, inputs: Inputs, axes: list[Axis], settings: dict[str, Any]
) -> dict[str, Any]:
    """The attribute by which a store knows its own sweep again."""
    if isinstance(students, Deferred):
        # The first start shows whether this NumPy draws the same numbers from a seed.
        first = students.rows_at((np.zeros(1, int),) * len(students.batch_shape))
        starts = f"{students.recipe}, beginning with {digest(first)}"
    else:
        starts = digest(students.inner, students.outer)
    # The default target is left as such, because devices compute it to different last digits.
    target_loss = job.settings[1]
    return settings | {
        "target_loss": "the default" if target_loss is None else float(target_loss),
        "solver": settings["solver"] if job.solver is None else " ".join(repr(job.solver).split()),
        "shape": list(inputs.starts.batch_shape),
        "units": students.units,
        "starts": starts,
        "teacher": _text(inputs.teachers),
        "rate": f"({_text(inputs.rates[0])}, {_text(inputs.rates[1])})",
        "axes": ", ".join(
            name if isinstance(values, range) else f"{name} = {_text(values)}"
            for name, values in axes
        ),
    }


def _text(array: np.ndarray) -> str:
    if array.size <= _MOST_SPELT_OUT:
        return str(array.tolist())
    return f"{array.size:,} values from {array.min():g} to {array.max():g} ({digest(array)})"
