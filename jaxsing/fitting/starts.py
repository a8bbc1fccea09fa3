"""Where a fit begins."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsing.fitting.table import Table
from jaxsing.network.initialisers import nguyen_widrow, uniform

INITS = ("nguyen-widrow", "uniform")


class Start(NamedTuple):
    """First weights, in standard units. Random ones have not yet learned anything."""

    weights: Float[np.ndarray, " weights"]
    is_random: bool = False


def random_start(table: Table, init: str | None, generator: np.random.Generator) -> Start:
    """By default, Nguyen–Widrow for one input and U[−1, 1]/√n for more."""
    architecture = table.architecture
    active = 2.0 if architecture.activation == "sigmoid" else 1.0
    x = np.asarray(table.columns)[: architecture.inputs, : table.rows]
    sizes = [architecture.inputs, *architecture.hidden, architecture.outputs]
    layers = []
    for number, (units, width) in enumerate(architecture.shapes):
        inputs, hidden = sizes[number], number < len(architecture.hidden)
        if hidden and (init == "nguyen-widrow" or (init is None and number == 0 and inputs == 1)):
            ends = (
                (x.min(1), x.max(1))
                if number == 0
                else (np.full(inputs, active - 2), np.ones(inputs))
            )
            centre, half_range = (ends[1] + ends[0]) / 2, (ends[1] - ends[0]) / 2
            layer = nguyen_widrow(generator, units, centre, half_range, active)
        else:
            layer = uniform(generator, units, inputs, 1.0 if init else inputs**-0.5)
        layers.append(layer[:, :width].ravel())
    return Start(np.concatenate(layers), is_random=True)
