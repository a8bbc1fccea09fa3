"""The two reduced laws for u and z beside a singular line.

Each has the form du/dt = growth(z) H u and dz/dt = −z drift(z) uᵀHu / w*². Their ratio does not
depend on H, so every path lies on a curve h = w*² curve(z) + C.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Law(NamedTuple):
    """The three functions of z that make a law."""

    growth: Callable[[Any], Any]
    drift: Callable[[Any], Any]
    curve: Callable[[Any], Any]


_LAWS = {
    # The gradient flow with the metric restricted to v = v* and w = w*.
    "corrected": Law(
        growth=lambda z: 2 * (1 - z**2) / (1 + z**2),
        drift=lambda z: 4 / (1 + z**2),
        curve=lambda z: (z**2 / 2 - np.log(np.abs(z))) / 2,
    ),
    # Eqs. (53)–(55). They drop z l_v from eq. (39), which is of first order once v has relaxed.
    "paper": Law(
        growth=lambda z: 2 * (1 - z**2),
        drift=lambda z: 3 + z**2,
        curve=lambda z: 2 / 3 * np.log((z**2 + 3) ** 2 / np.abs(z)),
    ),
}


def checked_law(law: Any) -> Law:
    """The law with this name."""
    if not isinstance(law, str) or law not in _LAWS:
        raise ValueError(f"law must be one of {list(_LAWS)}, got {law!r:.80}")
    return _LAWS[law]
