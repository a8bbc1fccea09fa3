"""Keys by which `np.unique` can group the rows of a table."""

import numpy as np
from jaxtyping import Float, Shaped


def row_keys(rows: Float[np.ndarray, "rows columns"]) -> Shaped[np.ndarray, " rows"]:
    """Each row's bytes as one value. Equal rows have equal keys, if zeros have one sign."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
