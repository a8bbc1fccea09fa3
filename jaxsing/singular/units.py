"""Which units of a network have merged, cancel or are dead."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.network.checks import real_numbers, require_x64
from jaxsing.network.deep import DeepMLP
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.singular.activity import Activity, activate, activity, networks_per_block
from jaxsing.singular.labels import Singularity
from jaxsing.singular.unit_report import UnitReport

_MERGED = 0.05  # The gap between two standardised units. It is a correlation of 0.99875.
_CANCELLED = 0.1  # What a set of units computes, over what one of them computes alone.
_DEAD = 0.01  # A unit's part of an output, over that output or over the largest part of it.
_LARGEST_SHARE = 1e15  # An output that is smaller still than its parts is only rounding.
_GAUSSIAN_ROWS = 4096


def diagnose(model: MLP, x: Any = None) -> UnitReport:
    """Say which hidden units have merged, cancel each other or are dead.

    Unit i is judged by its part of the output, wᵢ φ(Jᵢ·x + bᵢ), less that part's mean over the
    inputs. So the scale and origin of the inputs and of each target make no difference.

    Args:
        model: A network with any activation, biases and outputs, or a batch of them such as
            `fit(...).history.models`.
        x: The inputs, with shape `(rows, n)`, or `(rows,)` if n is 1. The default is a fixed
            sample of standard Gaussian inputs.

    >>> import jaxsing as js
    >>> inner = [[1.0, 0.0], [-1.0, 0.01], [0.0, 2.0], [1.0, 1.0]]
    >>> report = js.diagnose(js.MLP(inner, [0.5, -0.2, 1.0, 0.0], activation="tanh"))
    >>> report.merged.tolist(), report.dead.tolist()
    ([True, True, False, False], [False, False, False, True])
    >>> js.Singularity(report.singularity[0]).name, int(report.nearest[0])
    ('OPPOSITE', 2)
    """
    require_x64()
    if isinstance(model, DeepMLP) and not model.layers:
        model = model.top  # An output activation changes nothing about the units.
    if not isinstance(model, MLP):
        raise TypeError(
            "model must be a jaxsing.MLP, such as the .model or .history.models of a fit with "
            f"one hidden layer, got {type(model).__name__}"
        )
    if 0 in model.batch_shape:
        raise ValueError("model is an empty batch")
    x, units = _inputs(x, model.inputs), model.units
    require_memory(f"the diagnosis of {units:,} units", 100 * units**2)
    inner = np.asarray(model.inner).reshape(-1, units, model.inputs)
    outer = np.asarray(model.outer).reshape(len(inner), units, -1)
    bias = np.zeros(inner.shape[:2])
    if model.inner_bias is not None:
        bias = np.asarray(model.inner_bias).reshape(bias.shape)

    size, blocks = networks_per_block(units, outer.shape[-1], len(x)), []
    with np.errstate(all="ignore"):  # A network that is not finite gets NaN and no verdict.
        usual = activate(model.activation, np.linspace(-2, 2, 101))
        usual_spread = usual[np.isfinite(usual)].std()
        # Only ratios of one output's weights count, and these cannot overflow when squared.
        outer = _ratio(outer, np.abs(outer).max(1, keepdims=True))
        for first in range(0, len(inner), size):
            some = slice(first, first + size)
            moments = activity(model.activation, inner[some], bias[some], outer[some], x)
            blocks.append(_judge(moments, outer[some], usual_spread))
    shape = (*model.batch_shape, units)
    return UnitReport(
        **{name: np.concatenate([b[name] for b in blocks]).reshape(shape) for name in blocks[0]}
    )


def _inputs(x: Any, inputs: int) -> Float[np.ndarray, "rows n"]:
    if x is None:
        require_memory(f"a sample of {inputs:,} inputs", 8 * _GAUSSIAN_ROWS * inputs)
        return np.random.default_rng(0).standard_normal((_GAUSSIAN_ROWS, inputs))
    x = real_numbers("x", x)
    if x.ndim == 1 and inputs == 1:
        x = x[:, None]
    if x.ndim != 2 or x.shape[1] != inputs or len(x) < 2:
        raise ValueError(f"x must have shape (rows, {inputs}) with 2 rows or more, got {x.shape}")
    if not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise ValueError(f"x must be finite, but x[{row}, {column}] is {x[row, column]}")
    return x


def _judge(
    moments: Activity, outer: Float[np.ndarray, "batch k m"], usual_spread: float
) -> dict[str, np.ndarray]:
    """The fields of the report. `usual_spread` is that of a unit that is not saturated."""
    spread = np.sqrt(moments.covariance.diagonal(0, 1, 2))
    parts = outer * spread[..., None]
    largest = np.abs(parts).max(1, keepdims=True)
    scale = np.maximum(moments.output_spread[:, None], largest / _LARGEST_SHARE)
    finite = np.isfinite(scale).all(-1)
    # In a wide network every unit is small beside the output, so the largest counts too.
    yardstick = np.minimum(scale, largest)
    dead = finite & (np.abs(_ratio(parts, yardstick)).max(-1) < _DEAD)
    weight = np.abs(_ratio(outer, yardstick)).max(-1) * usual_spread
    variation = spread / usual_spread
    constant = dead & (variation < np.where(weight > 0, weight, _DEAD))

    alive = finite & ~dead
    others = alive[:, None] & alive[:, :, None] & ~np.eye(spread.shape[1], dtype=bool)
    correlation = _ratio(moments.covariance, spread[:, None] * spread[:, :, None])
    gaps = np.where(others, np.sqrt(np.maximum(2 - 2 * np.abs(correlation), 0)), np.inf)
    gap, nearest = gaps.min(-1), gaps.argmin(-1)
    opposite = np.take_along_axis(correlation, nearest[..., None], -1)[..., 0] < 0
    side = np.where(opposite, Singularity.OPPOSITE, Singularity.OVERLAP)

    shares = _ratio(parts, scale)
    share = np.where(finite, np.abs(shares).max(-1), np.nan)
    cancelling = _cancel_locally(correlation * (shares @ shares.mT), gaps < _MERGED)
    return {
        "singularity": np.select(
            [dead, gap < _MERGED], [Singularity.ELIMINATION, side], Singularity.NONE
        ),
        "cancelling": alive & (cancelling | (share > 1 / _CANCELLED)),
        "constant": constant,
        "share": share,
        "nearest": np.where(np.isfinite(gap), nearest + 1, 0),
        "gap": gap,
    }


def _cancel_locally(products: Float[np.ndarray, "batch k k"], merged: np.ndarray) -> np.ndarray:
    """Whether each part is undone by one other, or by all those that it has merged with."""
    alone = products.diagonal(0, 1, 2)
    in_pair = (alone[:, None] + 2 * products + alone[:, :, None]).min(-1)
    group = merged + np.eye(alone.shape[1])[None]
    in_group = (group @ products * group).sum(-1)
    return np.minimum(in_pair, in_group) < _CANCELLED**2 * alone


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, or zero where there is nothing to compare with."""
    return np.where(bottom == 0, 0, top / bottom)
