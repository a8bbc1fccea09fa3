"""Cross-validation of a fit, beside a linear model on the same parts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

_ENOUGH_ROWS = 10_000  # More would hardly change a score.

Inputs = Float[np.ndarray, "rows n"]
Outputs = Float[np.ndarray, "rows m"]
Predictor = Callable[[Inputs], np.ndarray]
Train = Callable[[Bool[np.ndarray, " rows"]], Predictor]  # From the rows that it may see.


class HeldOut(NamedTuple):
    """Targets, and their predictions by fits that had not seen them."""

    true: Outputs
    network: Outputs
    linear: Outputs

    def scores(self, predicted: Outputs) -> tuple[np.ndarray, np.ndarray]:
        """RMSE and R² = 1 − (RMSE / standard deviation)² for each output. A constant has no R²."""
        rmse = np.sqrt(np.mean((predicted - self.true) ** 2, axis=0))
        spread = np.where(np.ptp(self.true, axis=0) > 0, self.true.std(0), np.nan)
        return rmse, 1 - (rmse / spread) ** 2


def split(x: Inputs, folds: int, seed: int) -> list[Int[np.ndarray, " _"]]:
    """The rows of each random part, for as many of `folds` parts as a good score needs.

    Rows with equal inputs share a part, or a fit would be scored on copies of what it had seen.
    """
    distinct, group = np.unique(x, axis=0, return_inverse=True)
    if len(distinct) < 3:
        raise ValueError(
            f"held-out scores need at least 3 rows with different inputs, got {len(distinct)}"
        )
    folds = min(folds, len(distinct))
    part = np.random.default_rng(seed).permutation(len(distinct))[group.ravel()] % folds
    needed = 1 + int(np.searchsorted(np.bincount(part).cumsum(), _ENOUGH_ROWS))
    return [np.flatnonzero(part == fold) for fold in range(min(folds, needed))]


def hold_out(x: Inputs, y: Outputs, parts: list[np.ndarray], train: Train) -> HeldOut:
    """Predict each part from all other rows, by `train` and by least squares."""

    def predictions(fit: Train) -> Outputs:
        each = (fit(np.isin(np.arange(len(x)), rows, invert=True))(x[rows]) for rows in parts)
        return np.concatenate([values.reshape(len(values), -1) for values in each])

    linear = predictions(lambda seen: _linear(x[seen], y[seen]))
    return HeldOut(y[np.concatenate(parts)], predictions(train), linear)


def _linear(x: Inputs, y: Outputs) -> Predictor:
    # Unscaled, a column of small numbers would fall below the cut-off of `lstsq`.
    centre, scale = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    slopes = np.linalg.lstsq((x - centre) / scale, y - y.mean(0))[0]
    return lambda new: (new - centre) / scale @ slopes + y.mean(0)
