"""Random first weights for a layer, as a matrix with the biases in its last column."""

import numpy as np
from jaxtyping import Float


def uniform(
    generator: np.random.Generator, units: int, inputs: int, scale: float
) -> Float[np.ndarray, "units inputs+1"]:
    """Every weight and bias uniform on [−scale, scale]."""
    return generator.uniform(-scale, scale, (units, inputs + 1))


def nguyen_widrow(
    generator: np.random.Generator,
    units: int,
    centre: Float[np.ndarray, " inputs"],
    half_range: Float[np.ndarray, " inputs"],
    active: float,
) -> Float[np.ndarray, "units inputs+1"]:
    """Spread the units' sloping parts, drives of ±`active`, evenly over the inputs' range.

    From Nguyen and Widrow, "Improving the learning speed of 2-layer neural networks by choosing
    initial values of the adaptive weights".
    """
    length = 0.7 * active * units ** (1 / len(centre))
    weights = generator.standard_normal((units, len(centre)))
    weights *= length / np.linalg.norm(weights, axis=1, keepdims=True)
    places = (2 * np.arange(units) + 2 * generator.random(units)) / units - 1
    biases = length * places * np.sign(weights[:, 0])
    weights /= np.where(half_range > 0, half_range, 1)
    return np.column_stack([weights, biases - weights @ centre])
