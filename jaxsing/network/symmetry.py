"""Networks that compute one function: units may swap places, and an odd unit may flip its sign."""

import numpy as np
from jaxtyping import Float


def generic_direction(size: int) -> Float[np.ndarray, " size"]:
    """A fixed vector in no special direction."""
    return np.cos(np.arange(1, size + 1) ** 1.5)


def fingerprint(vectors: Float[np.ndarray, "*batch size"]) -> Float[np.ndarray, "*batch"]:
    """A fixed projection in no special direction, which orders vectors that differ in any way.

    Unlike a lexicographic order, it is not upset by noise in a coordinate that two share.
    """
    return (vectors * generic_direction(vectors.shape[-1])).sum(-1)


def canonical_inner(
    inner: Float[np.ndarray, "*batch k n"], outer: Float[np.ndarray, "*batch k"]
) -> Float[np.ndarray, "*batch k n"]:
    """The inner weights in a form that all symmetric copies of a network share."""
    upright = np.where(outer[..., None] < 0, -inner, inner)
    return np.take_along_axis(upright, fingerprint(upright).argsort(-1)[..., None], axis=-2)
