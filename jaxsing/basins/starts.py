"""Families of starting students."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsing.landscape.exact import check_network
from jaxsing.network.checks import bounded, scalar, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import flatten, weight_names


def grid(student: MLP, /, **values: Any) -> MLP:
    """Vary some weights of `student` over a grid, with one batch axis for each, in their order.

    Weights are named as in the paper, from 1: `w2` is the output weight of unit 2, and `J2_1`
    is the weight from input 1 to unit 2.

    >>> import jaxsing as js
    >>> js.grid(js.guo.table_1_start(), w1=[-1, 0, 1], J2_1=[0.1, 0.2]).batch_shape
    (3, 2)
    """
    base, names = _one_vector("student", student), weight_names(student)
    if not values:
        raise ValueError("grid needs a weight to vary, as in grid(student, w1=[-1, 0, 1])")
    for name in values:
        if name not in names:
            raise ValueError(
                f"the student has no weight {name!r}: its weights are w1 to w{student.units}, "
                f"and J1_1 to {names[-2]}"
            )
    axes = [_axis(name, axis) for name, axis in values.items()]
    vectors = _allocate(tuple(map(len, axes)), len(base))
    vectors[...] = base
    for name, axis in zip(values, np.ix_(*axes), strict=True):
        vectors[..., names.index(name)] = axis
    return _networks(vectors, student.units)


def plane(origin: MLP, first: MLP, second: MLP, /, a: Any, b: Any) -> MLP:
    """The students origin + a·(first − origin) + b·(second − origin), with batch axes (a, b).

    The three students themselves are at (a, b) = (0, 0), (1, 0) and (0, 1).
    """
    corners = {"origin": origin, "first": first, "second": second}
    base, *others = (_one_vector(name, network) for name, network in corners.items())
    if len({network.inner.shape for network in corners.values()}) > 1:
        shapes = ", ".join(str(network.inner.shape) for network in corners.values())
        raise ValueError(f"origin, first and second must have one shape, got {shapes}")
    a, b = _axis("a", a), _axis("b", b)
    vectors = _allocate((len(a), len(b)), len(base))
    vectors[...] = (base + a[:, None] * (others[0] - base))[:, None]
    vectors += b[:, None] * (others[1] - base)
    return _networks(vectors, origin.units)


def random_starts(
    count: int,
    units: int,
    inputs: int,
    *,
    seed: int = 0,
    distribution: str = "uniform",
    scale: float = 1.0,
) -> MLP:
    """Draw every weight independently. A larger `count` begins with the same starts.

    `distribution` is `"uniform"`, on [−scale, scale], or `"normal"`, with deviation `scale`.
    """
    if distribution not in ("uniform", "normal"):
        raise ValueError(f"distribution must be 'uniform' or 'normal', got {distribution!r}")
    generator = np.random.default_rng(whole_number("seed", seed, at_least=0))
    size = whole_number("units", units) * (whole_number("inputs", inputs) + 1)
    spread = float(scalar("scale", scale, at_least=0))
    vectors = _allocate((whole_number("count", count),), size)
    if distribution == "normal":
        generator.standard_normal(out=vectors)
    else:
        generator.random(out=vectors)
        vectors *= 2
        vectors -= 1
    vectors *= spread
    return _networks(vectors, units)


def _one_vector(name: str, network: MLP) -> Float[np.ndarray, " p"]:
    check_network(name, network, single=True)
    return np.asarray(flatten(network))


def _axis(name: str, values: Any) -> Float[np.ndarray, " values"]:
    axis = np.asarray(bounded(name, values))
    if axis.ndim != 1 or not len(axis):
        raise ValueError(f"{name} must be a list of one or more values, got shape {axis.shape}")
    return axis


def _allocate(shape: tuple[int, ...], size: int) -> Float[np.ndarray, "*batch p"]:
    # An MLP copies its arrays, so for a moment there are up to three of each weight.
    count = math.prod(shape)
    require_memory(f"{count:,} starts", 3 * 8 * count * size)
    return np.empty((*shape, size))


def _networks(vectors: Float[np.ndarray, "*batch p"], units: int) -> MLP:
    rows = vectors.reshape(*vectors.shape[:-1], units, -1)
    return MLP(rows[..., :-1], rows[..., -1])
