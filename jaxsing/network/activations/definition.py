"""What the file of an activation can say about it. Only the function is required."""

from collections.abc import Callable
from typing import NamedTuple

from jaxtyping import Array

RAMP = (1.0,)  # |a|/2
STEP = (0.0, 1.0)  # sign(a)/2


class Mixture(NamedTuple):
    """φ(a) = offset + slope·a + Σₜ weightₜ ⟨g(a + √varianceₜ z)⟩ for a standard Gaussian z.

    Attributes:
        shape: g, as the coefficients of |a|/2 and its derivatives: `RAMP`, `STEP` or another.
        variances: All positive, or the single 0 of a `leaky` unit.
    """

    shape: tuple[float, ...]
    weights: tuple[float, ...]
    variances: tuple[float, ...]
    offset: float = 0.0
    slope: float = 0.0


class ClosedForm(NamedTuple):
    """Averages over Gaussian u and v, as smooth JAX functions that act on each entry.

    Attributes:
        single: ⟨φ(u)⟩ from the mean and the variance of u.
        pair: ⟨φ(u) φ(v)⟩ from the means of u and v, their variances, and their covariance.
    """

    single: Callable[[Array, Array], Array]
    pair: Callable[[Array, Array, Array, Array, Array], Array]


class Definition(NamedTuple):
    """An activation.

    Attributes:
        function: φ, which acts on each entry.
        value_and_slope: φ and φ′, if there is a quicker way than to differentiate `function`.
        averages: What makes its Gaussian averages quicker than quadrature of `function`.
    """

    function: Callable[[Array], Array]
    value_and_slope: Callable[[Array], tuple[Array, Array]] | None = None
    averages: Mixture | ClosedForm | None = None


def leaky(left: float, right: float = 1.0) -> Mixture:
    """Two straight lines with these slopes, which meet at the origin."""
    return Mixture(RAMP, (right - left,), (0.0,), slope=(left + right) / 2)
