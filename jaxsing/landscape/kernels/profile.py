"""What the kernels know of an activation: from its definition, or else from its values."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jaxsing.landscape.kernels.pairs import derivatives
from jaxsing.landscape.kernels.panels import EDGE, NODES, WEIGHTS, Feature
from jaxsing.network.activations import DEFINITIONS, Activation, function_of, name_of
from jaxsing.network.activations.definition import ClosedForm, Mixture, leaky

LARGEST_DRIVE = 1e8  # Quadrature gives NaN for a smooth unit with a larger norm or bias.
_FARTHEST = 4 * EDGE * LARGEST_DRIVE
_WIDTHS = 2.0 ** np.arange(2, -10.5, -0.5)
_RATIOS = (3.0, 2.0, 1.5, 1.2)
_STEEPEST_GROWTH = 3
_TOLERANCE = 2e-14
_ORDERS = 5  # A Hessian takes four derivatives.


class Profile(NamedTuple):
    """An activation, as the kernels see it."""

    function: Callable[[Array], Array]
    averages: Mixture | ClosedForm | None
    feature: Feature = Feature(1.0)
    growth: int = 0  # |φ(a)| ≤ height·(1 + a²)^(growth/2)
    height: float = 1.0
    fault: str = ""  # Why quadrature cannot take it.

    @property
    def kink(self) -> float:
        """The jump in the slope of a leaky ReLU, and zero for all others."""
        mixture = self.averages
        if isinstance(mixture, Mixture) and mixture.variances == (0,):
            return mixture.weights[0]
        return 0.0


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

    profile = Profile(function, averages)
    if not np.isfinite(values).all():
        return profile._replace(
            fault=f"is not finite at {_nearest(points, ~np.isfinite(values)):.3g}"
        )
    for growth in range(_STEEPEST_GROWTH + 1):
        heights = np.abs(values) / np.hypot(1, points) ** growth
        if heights.max() <= 1.01 * heights[:, sizes < _FARTHEST / 1e3].max():
            return _resolved(profile._replace(growth=growth, height=float(heights.max())))
    return profile._replace(fault=f"grows faster than the power {_STEEPEST_GROWTH}")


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
    if not any(mixture.weights):  # A straight line has no kink.
        mixture = mixture._replace(weights=(0.0,), variances=(1.0,))
    weights, spreads = np.abs(mixture.weights), np.sqrt(mixture.variances)
    # A panel's error goes as its length to twice the number of nodes, so light terms count less.
    shares = weights / weights.max() if weights.any() else np.ones(1)
    width = (spreads / np.maximum(shares, 1e-16) ** (0.5 / len(NODES))).min()
    growth = int(bool(mixture.shape[0] or mixture.slope))
    height = weights.sum() * np.abs(mixture.shape[:2]).sum() / 2
    height += abs(mixture.slope) + abs(mixture.offset)
    feature = Feature(float(width), float(EDGE * spreads.max()))
    return Profile(function, mixture, feature, growth, float(height))


def _resolved(profile: Profile) -> Profile:
    """Find the longest panels that integrate each derivative to the one before it."""
    sizes = np.geomspace(1e-4, _FARTHEST / 3, 600)
    starts = np.concatenate([-sizes, sizes])
    # Each derivative is harder to integrate than the last, and matters less.
    slack = _TOLERANCE * 30.0 ** np.arange(_ORDERS - 1)[:, None]
    for feature in _candidates():
        lengths = feature.panel_length(starts, np)
        points = starts[:, None] + lengths[:, None] * np.concatenate([[0, 1], NODES])[None]
        values = _evaluate(profile.function, points, _ORDERS)
        if not np.isfinite(values).all():
            where = _nearest(points, ~np.isfinite(values).all(0))
            return profile._replace(fault=f"has a derivative that is not finite at {where:.3g}")
        change = values[:-1, :, 1] - values[:-1, :, 0]
        errors = np.abs(values[1:, :, 2:] @ WEIGHTS * lengths - change)
        peaks = np.abs(values).max(2)
        scale = np.maximum(peaks, peaks[:, np.abs(starts) < 4].max(1, keepdims=True))[:-1]
        scale[0] = profile.height * np.hypot(1, points).max(1) ** profile.growth
        failed = (errors > slack * (scale + peaks[1:] * lengths)).any(0)
        if not failed.any():
            return profile._replace(feature=feature)
    where = round(_nearest(starts + lengths / 2, failed), 1) + 0
    return profile._replace(fault=f"has a kink, a jump or too quick a turn near {where:.2g}")


def _candidates() -> list[Feature]:
    """In order of the number of panels that a unit of norm 2 would take."""
    path = np.geomspace(1e-4, 2 * EDGE, 200)
    features = [Feature(float(width), ratio=ratio) for width in _WIDTHS for ratio in _RATIOS]
    return sorted(features, key=lambda f: np.trapezoid(1 / f.panel_length(path, np), path))


def _nearest(points: np.ndarray, among: np.ndarray) -> float:
    return float(min(points[among], key=abs))


def _evaluate(function: Callable[[Array], Array], points: np.ndarray, count: int) -> np.ndarray:
    with jax.core.eval_context():
        return np.array(_derivatives(function, points, count))


_derivatives = jax.jit(derivatives, static_argnums=(0, 2))
