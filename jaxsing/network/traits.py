"""The symmetries of an activation, found from its values, so that nobody has to declare them."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from jaxsing.network.activations import Activation, function_of

_PROBES = np.geomspace(1e-3, 30, 61)
_SAME = 1e-12


class Traits(NamedTuple):
    """What holds for every a."""

    odd: bool  # φ(−a) = −φ(a)
    odd_about_centre: bool  # φ(−a) = 2 φ(0) − φ(a)
    homogeneous: bool  # φ(s a) = s φ(a) for s > 0
    bounded: bool  # |φ| ≤ 2, as far as was probed.


@functools.lru_cache(maxsize=256)
def traits_of(activation: Activation) -> Traits:
    """Test each identity over five decades."""
    if activation == "erf":  # The usual case need not wait for a compilation.
        return Traits(odd=True, odd_about_centre=True, homogeneous=False, bounded=True)
    with jax.ensure_compile_time_eval():
        points = np.stack([_PROBES, -_PROBES, 0 * _PROBES])
        right, left, centre = np.asarray(
            function_of("activation", activation)(jax.device_put(points))
        )

    def same(first: np.ndarray, second: np.ndarray) -> bool:
        return bool(np.allclose(first, second, rtol=_SAME, atol=_SAME * abs(centre[0])))

    return Traits(
        odd=same(left, -right),
        odd_about_centre=same(left, 2 * centre - right),
        homogeneous=all(same(side / _PROBES, side[:1] / _PROBES[0]) for side in (right, left)),
        bounded=bool(np.abs([right, left]).max() <= 2),
    )
