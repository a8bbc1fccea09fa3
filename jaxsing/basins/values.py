"""The check on an argument that is one number or a list of them."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.network.checks import bounded


def checked_values(name: str, values: Any, **bounds: float) -> Float[np.ndarray, "*values"]:
    """Check a number, or a list of them, of which none is negative."""
    array = np.asarray(bounded(name, values, at_least=0, **bounds))
    if array.ndim > 1 or not array.size:
        raise ValueError(f"{name} must be a number or a list of them, got shape {array.shape}")
    return array
