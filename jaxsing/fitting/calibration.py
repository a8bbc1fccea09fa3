"""Class probabilities from the outputs of a least-squares fit to one-hot targets.

Such an output s estimates its class's probability, but is too timid or too sure, and the outputs
need not add up to 1. So the probabilities are the softmax of

    g(s) = a s + b asinh(s / 0.1) + c asinh(s / 0.01),    a > 0, b ≥ 0, c ≥ 0.

The first term sharpens the outputs. The others act as log s, which leaves them as they are.
g increases, so the likeliest class is always that with the largest output.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

_BOUNDS = [(1e-3, 100), (0, 100), (0, 100)]


def calibrate(
    scores: Float[np.ndarray, "rows classes"],
    labels: Int[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
) -> Float[np.ndarray, " 3"]:
    """The a, b and c with the least log loss, which is convex in them."""
    rows, classes = scores.shape
    # Laplace's rule of succession: a few rows without a mistake do not make for certainty.
    targets = (rows * (labels[:, None] == np.arange(classes)[None]) + 1) / (rows + classes)
    terms, share = _terms(scores), weights[:, None] / weights.sum()

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(terms @ coefficients, axis=1)
        pull = share * (np.exp(logs) - targets)
        return -np.sum(share * targets * logs), np.tensordot(pull, terms, 2)

    return optimize.minimize(loss_and_gradient, [1, 0, 0], jac=True, bounds=_BOUNDS).x


def probabilities(
    scores: Float[np.ndarray, "rows classes"], coefficients: Float[np.ndarray, " 3"]
) -> Float[np.ndarray, "rows classes"]:
    """The softmax of g(scores)."""
    return special.softmax(_terms(scores) @ coefficients, axis=1)


def _terms(scores: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes 3"]:
    return np.stack([scores, np.arcsinh(scores / 0.1), np.arcsinh(scores / 0.01)], axis=-1)
