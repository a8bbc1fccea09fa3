"""What the kernels know of an activation: from its definition, or else from its values."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import derivatives
from jaxsing.landscape.kernels.panels import EDGE, NODES, WEIGHTS, panel_length
from jaxsing.network.activations import DEFINITIONS, Activation, function_of, name_of
from jaxsing.network.activations.definition import ClosedForm, Mixture, leaky

LARGEST_DRIVE = 1e8  # Quadrature gives NaN for a smooth unit with a larger norm or bias.
_FARTHEST = 4 * EDGE * LARGEST_DRIVE
_WIDTHS = 2.0 ** np.arange(2, -10.5, -0.5)
_STEEPEST_GROWTH = 3
_TOLERANCE = 2e-14
_ORDERS = 5  # A Hessian takes four derivatives.


class Profile(NamedTuple):
    """An activation, as the kernels see it."""

    function: Callable[[Array], Array]
    averages: Mixture | ClosedForm | None
    width: float  # As for a `Feature`.
    reach: float
    growth: int  # |φ(a)| ≤ height·(1 + a²)^(growth/2)
    height: float
    fault: str = ""  # Why quadrature cannot take it.

    @property
    def kink(self) -> float:
        """The jump in the slope of a leaky ReLU, and zero for all others."""
        mixture = self.averages
        return mixture.weights[0] if isinstance(mixture, Mixture) and not self.reach else 0.0


@functools.lru_cache(maxsize=256)
def profile_of(activation: Activation) -> Profile:
    """Look it up, or probe it."""
    function = function_of("activation", activation)
    averages = next((d.averages for d in DEFINITIONS.values() if d.function is function), None)
    if isinstance(averages, Mixture):
        return _of_mixture(function, averages)
    sizes = np.geomspace(1e-12, _FARTHEST, 400)
    points = np.stack([-sizes, sizes])
    values = _evaluate(function, points, 1)[0]
    slopes = values / points
    if np.isfinite(slopes).all() and np.allclose(slopes, slopes[:, :1], rtol=1e-15, atol=0):
        return _of_mixture(function, leaky(*map(float, slopes[:, 0])))

    def refused(fault: str) -> Profile:
        return Profile(function, averages, math.nan, math.nan, 0, math.nan, fault)

    if not np.isfinite(values).all():
        return refused(f"is not finite at {_nearest(points, ~np.isfinite(values)):.3g}")
    for growth in range(_STEEPEST_GROWTH + 1):
        heights = np.abs(values) / np.hypot(1, points) ** growth
        if heights.max() <= 1.01 * heights[:, sizes < _FARTHEST / 1e3].max():
            width, fault = _resolve(function)
            return Profile(function, averages, width, 1e100, growth, float(heights.max()), fault)
    return refused(f"grows faster than the power {_STEEPEST_GROWTH}")


def check_pair(first: Activation, second: Activation) -> None:
    """Refuse two activations whose product cannot be averaged."""
    profile = profile_of(first)
    if profile == profile_of(second) and isinstance(profile.averages, ClosedForm):
        return
    for activation in (first, second):
        if fault := profile_of(activation).fault:
            raise ValueError(
                f"the activation {name_of(activation)} cannot be averaged over Gaussian inputs: "
                f"it {fault}. A data set can take the place of the teacher"
            )


def _of_mixture(function: Callable[[Array], Array], mixture: Mixture) -> Profile:
    spreads = np.sqrt(mixture.variances)
    size = sum(map(abs, mixture.weights)) * sum(map(abs, mixture.shape[:2])) / 2
    if not size:  # A straight line has no feature.
        spreads, mixture = np.ones(1), mixture._replace(weights=(0.0,), variances=(1.0,))
    growth = int(bool(mixture.shape[0] or mixture.slope))
    height = size + abs(mixture.slope) + abs(mixture.offset)
    return Profile(
        function, mixture, float(spreads.min()), float(EDGE * spreads.max()), growth, height
    )


def _resolve(function: Callable[[Array], Array]) -> tuple[float, str]:
    """The greatest width at which panels integrate each derivative to the one before it."""
    sizes = np.geomspace(1e-4, _FARTHEST / 3, 600)
    starts = np.concatenate([-sizes, sizes])
    for width in _WIDTHS:
        lengths = panel_length(starts, width, np)
        points = starts[:, None] + lengths[:, None] * np.concatenate([[0, 1], NODES])[None]
        values = _evaluate(function, points, _ORDERS)
        if not np.isfinite(values).all():
            where = _nearest(points, ~np.isfinite(values).all(0))
            return math.nan, f"has a derivative that is not finite at {where:.3g}"
        change = values[:-1, :, 1] - values[:-1, :, 0]
        errors = np.abs(values[1:, :, 2:] @ WEIGHTS * lengths - change)
        # Each derivative is harder to integrate than the last, and matters less.
        slack = _TOLERANCE * 30.0 ** np.arange(_ORDERS - 1)[:, None]
        peaks = np.abs(values).max(2)
        central = peaks[:, np.abs(starts) < 4].max(1, keepdims=True)
        scale = np.maximum(peaks, central)[:-1] + peaks[1:] * lengths
        failed = (errors > slack * scale).any(0)
        if not failed.any():
            return float(width), ""
    where = _nearest(starts + lengths / 2, failed)
    return math.nan, f"has a kink, a jump or too quick a turn near {round(where, 1) + 0:.3g}"


def _nearest(points: np.ndarray, among: np.ndarray) -> float:
    return float(min(points[among], key=abs))


def _evaluate(function: Callable[[Array], Array], points: np.ndarray, count: int) -> np.ndarray:
    with jax.core.eval_context():
        return np.array(_derivatives(function, points, count))


_derivatives = jax.jit(derivatives, static_argnums=(0, 2))
