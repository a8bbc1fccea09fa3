"""`fit` as scikit-learn estimators.

>>> from sklearn.datasets import load_iris
>>> from jaxsing.sklearn import BPWAClassifier
>>> x, y = load_iris(return_X_y=True)
>>> classifier = BPWAClassifier().fit(x, y)
>>> classifier.predict(x[[0, 60, 120]]).tolist(), classifier.predict_proba(x).shape
([0, 1, 2], (150, 3))
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from jaxsing.network.extras import from_extra

with from_extra("sklearn", "A scikit-learn estimator"):
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from jaxsing.fitting.calibration import calibrate, probabilities
from jaxsing.fitting.fit import fit
from jaxsing.fitting.loop import Status
from jaxsing.fitting.result import Fit, predict
from jaxsing.network.activations import Activation
from jaxsing.network.checks import whole_number

__all__ = ["BPWAClassifier", "BPWARegressor"]

_FEWEST_UNITS = 10
_MOST_MERGED = 5
_FOLDS = 4
_FEWEST_FOR_FOLDS = 20
_HELD_OUT = 1e-12  # Zero would drop the row, and the same decay would then count for more.


class _Network(BaseEstimator):
    """The options and the training that the two estimators share."""

    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        *,
        activation: Activation = "sigmoid",
        method: str = "auto",
        decay: float | None = None,
        rate: float | None = None,
        goal: float = 0.0,
        max_iterations: int | None = None,
        restarts: int | None = None,
        progress: Callable[[int, float], Any] | bool | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.method = method
        self.decay = decay
        self.rate = rate
        self.goal = goal
        self.max_iterations = max_iterations
        self.restarts = restarts
        self.progress = progress
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _options(self, targets: np.ndarray) -> dict[str, Any]:
        """The arguments of `fit`."""
        options = self.get_params(deep=False)
        if self.hidden is None:
            # Least squares needs about a unit for each output before it can tell them all apart.
            options["hidden"] = max(_FEWEST_UNITS, 2 * targets[0].size)
        state = options.pop("random_state")
        if not isinstance(state, Integral):
            state = check_random_state(state).randint(2**31 - 1)
        return options | {"seed": whole_number("random_state", state, at_least=0)}

    def _keep(self, result: Fit) -> Self:
        """Keep all but the history, which holds the training data."""
        self.model_, self.error_, self.decay_ = result.model, result.error, result.decay
        self.status_, self.n_iter_ = result.status, result.iterations
        if result.status in (Status.DIVERGED, Status.MAX_ITERATIONS):
            remedy = "Lower rate" if result.status == Status.DIVERGED else "Raise max_iterations"
            message = f"The fit ended as {result.status.name}, and kept its best iterate. {remedy}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return predict(self.model_, validate_data(self, X, reset=False, dtype=np.float64))


class BPWARegressor(MultiOutputMixin, RegressorMixin, _Network):
    """A small network that is trained by `jaxsing.fit`, for one target or several.

    `random_state` is the seed, and the other arguments are those of `fit`. By default `hidden` is
    10, or twice the number of outputs if that is more. After fitting, `model_`, `error_`, `decay_`,
    `status_` and `n_iter_` hold the parts of the result.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the weighted sum of squared errors, with weight decay."""
        x, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=np.float64)
        x, y, weights = _canonical(x, y, sample_weight)
        return self._keep(fit(x, y, weights=weights, **self._options(y)))

    def predict(self, X: Any) -> Float[np.ndarray, "rows *outputs"]:
        """The network's outputs."""
        return self._outputs(X)


class BPWAClassifier(ClassifierMixin, _Network):
    """A small network that is trained by `jaxsing.fit` on one-hot targets.

    Its arguments and attributes are those of `BPWARegressor`, with `classes_`. The probabilities
    are calibrated on four held-out folds.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit an output for each class, or a single output if there are two classes."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        x, labels, weights = _canonical(x, labels, sample_weight)
        if (labels == labels[0]).all():
            raise ValueError(
                f"y needs two classes or more, but has one class: {classes[labels[0]]}"
            )
        targets = labels if len(classes) == 2 else labels[:, None] == np.arange(len(classes))[None]
        # A linear output would count a row as an error for being too far on the right side.
        options: Any = self._options(targets) | {"output_activation": "sigmoid"}
        train = functools.partial(fit, x, targets, weights=weights, **options)
        result = train()
        if len(x) < _FEWEST_FOR_FOLDS:
            outputs = result.predict(x)
        else:
            outputs = _held_out_outputs(train, x, weights, result.decay)
        self.classes_, self.calibration_ = classes, calibrate(_scores(outputs), labels, weights)
        return self._keep(result)

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """The probability of each of `classes_`."""
        return probabilities(_scores(self._outputs(X)), self.calibration_)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


def _held_out_outputs(
    train: Callable[..., Fit], x: np.ndarray, weights: np.ndarray, decay: float
) -> Float[np.ndarray, "rows *outputs"]:
    """Each row's outputs from a fit without it. Rows in order of class make stratified folds."""
    folds, parts = np.arange(len(x)) % _FOLDS, []
    for fold in range(_FOLDS):
        others = weights * np.where(folds == fold, _HELD_OUT, 1)
        parts.append(train(weights=others, decay=decay, restarts=0).predict(x[folds == fold]))
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def _scores(outputs: np.ndarray) -> Float[np.ndarray, "rows classes"]:
    return np.column_stack([1 - outputs, outputs]) if outputs.ndim == 1 else outputs


def _canonical(x: np.ndarray, y: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, ...]:
    """Sort the rows by target, and merge equal ones into weights.

    Training magnifies rounding, so a weight acts as repeated rows only if the arithmetic is equal.
    A row with many copies stays several rows: held out all at once, it would look unpredictable.
    """
    weights = _check_sample_weight(sample_weight, x, dtype=np.float64, ensure_non_negative=True)
    order = np.lexsort([*x.T, *y.reshape(len(y), -1).T])
    order = order[weights[order] > 0]
    x, y, weights = x[order], y[order], weights[order]
    differs = (x[1:] != x[:-1]).any(1) | (y[1:] != y[:-1]).any(tuple(range(1, y.ndim)))
    position = np.arange(len(x))
    copy_number = position - np.maximum.accumulate(position * np.r_[True, differs])
    kept = np.flatnonzero(copy_number % _MOST_MERGED == 0)
    return x[kept], y[kept], np.add.reduceat(weights, kept)
