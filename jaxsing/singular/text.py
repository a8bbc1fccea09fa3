"""Numbers in the reprs of results."""

from typing import Any

import numpy as np


def show(value: Any) -> str:
    """A number or a vector to four digits."""
    entries = [f"{entry + 0:.4g}" for entry in np.ravel(value)]
    if len(entries) > 6:
        entries[3:-2] = ["..."]
    return f"({', '.join(entries)})" if np.ndim(value) else entries[0]
