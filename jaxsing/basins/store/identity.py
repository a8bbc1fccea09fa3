"""Everything that decides a sweep's results, in short texts that say what differs."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsing.basins.axes import Axis
from jaxsing.basins.batch import Job
from jaxsing.basins.deferred import Deferred, blocks_in, rows_of
from jaxsing.basins.dispatch import Inputs
from jaxsing.basins.starts import digest
from jaxsing.landscape.task import Task
from jaxsing.network.activations import function_of, name_of
from jaxsing.network.form import PLAIN, Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import layers_of

_MOST_SPELT_OUT = 12  # Numbers.


def made_from(
    students: MLP, job: Job, inputs: Inputs, axes: list[Axis], settings: dict[str, Any]
) -> dict[str, Any]:
    """The attribute by which a store knows its own sweep again."""
    if isinstance(students, Deferred) and students.recipe is None:
        starts = digest(rows_of(students, block) for block in blocks_in(students))
    elif isinstance(students, Deferred):
        # The first start shows whether this NumPy draws the same numbers from a seed.
        first = students.rows_at((np.zeros(1, int),) * len(students.batch_shape))
        starts = f"{students.recipe}, beginning with {digest([first])}"
    else:
        starts = digest(layers_of(students).values())
    # The default target is left as such, because devices compute it to different last digits.
    target_loss = job.settings[1]
    return (
        settings
        | _extras(job.task)
        | {
            "target_loss": "the default" if np.isnan(target_loss) else float(target_loss),
            "solver": settings["solver"]
            if job.solver is None
            else " ".join(repr(job.solver).split()),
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
    )


def _extras(task: Task) -> dict[str, str]:
    """Nothing for plain erf networks on standard inputs."""
    forms = {"the student's kind": task.form, "the teacher's kind": task.teacher_form}
    found = {name: _kind(form) for name, form in forms.items() if form != PLAIN}
    if task.covariance is not None:
        found["covariance"] = _text(np.asarray(task.covariance))
    return found | ({} if task.data is None else {"data": digest(task.data)})


def _kind(form: Form) -> str:
    words = [name_of(form.activation), *form.layers(1, 1), f"outputs {form.output_shape}"]
    if not isinstance(form.activation, str):
        # Two functions can share a name. Rounding hides the differences between devices.
        values = function_of("activation", form.activation)(jnp.linspace(-4.1, 5.3, 8))
        words.append(" ".join(f"{value:.9g}" for value in values.tolist()))
    return ", ".join(words)


def _text(array: np.ndarray) -> str:
    if array.size <= _MOST_SPELT_OUT:
        return str(array.tolist())
    return f"{array.size:,} values from {array.min():g} to {array.max():g} ({digest([array])})"
