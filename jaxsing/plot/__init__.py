"""Results drawn on matplotlib axes.

Each function takes a result and the axes to draw on, makes new ones if there are none, and
returns them. Further keywords, such as `color` and `label`, style its lines.
"""

from jaxsing.plot.curves import distribution, h_curve, loss_curve, training_error_curve
from jaxsing.plot.fit import fit_history, predicted_against_true
from jaxsing.plot.line import h_z_path, line_spectrum, reduced_paths
from jaxsing.plot.overlaps import order_curves
from jaxsing.plot.run import fisher_spectrum, plateau_marks, weight_curves
from jaxsing.plot.style import (
    DATA_COLOURS,
    METHOD_COLOURS,
    OUTCOME_COLOURS,
    PALETTE,
    SINGULARITY_COLOURS,
    unit_colour,
)

__all__ = [
    "DATA_COLOURS",
    "METHOD_COLOURS",
    "OUTCOME_COLOURS",
    "PALETTE",
    "SINGULARITY_COLOURS",
    "distribution",
    "fisher_spectrum",
    "fit_history",
    "h_curve",
    "h_z_path",
    "line_spectrum",
    "loss_curve",
    "order_curves",
    "plateau_marks",
    "predicted_against_true",
    "reduced_paths",
    "training_error_curve",
    "unit_colour",
    "weight_curves",
]
