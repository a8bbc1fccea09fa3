"""Families of starting students. A large one is `Deferred`, so that it takes no memory."""

import hashlib
import itertools
import math
import threading
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from jaxtyping import Float

from jaxsing.basins.blocks import Index
from jaxsing.basins.deferred import Deferred
from jaxsing.landscape.arguments import check_type
from jaxsing.network.activations import Activation, function_of
from jaxsing.network.checks import bounded, scalar, whole_number
from jaxsing.network.form import Form
from jaxsing.network.mlp import MLP
from jaxsing.network.order import host_rows, places, weight_names

MOST_STARTS = 10**12
_MOST_MADE_AT_ONCE = 2**20
_WEIGHTS_IN_PAGE = 2**17


def grid(student: MLP, /, **values: Any) -> MLP:
    """Vary some weights of `student` over a grid, with one batch axis for each, in their order.

    Weights are named as in the paper, from 1: `w2` is the output weight of unit 2, and `J2_1`
    is the weight from input 1 to unit 2.

    >>> import jaxsing as js
    >>> js.grid(js.guo.table_1_start(), w1=[-1, 0, 1], J2_1=[0.1, 0.2]).batch_shape
    (3, 2)
    """
    base, names = _one_student("student", student), weight_names(student)
    if not values:
        raise ValueError("grid needs a weight to vary, as in grid(student, w1=[-1, 0, 1])")
    for name in values:
        if name not in names:
            listed = names if len(names) <= 12 else [*names[:4], "...", *names[-4:]]
            raise ValueError(
                f"the student has no weight {name!r}: its weights are {', '.join(listed)}"
            )
    axes = {name: _axis(name, axis) for name, axis in values.items()}

    place = dict(zip(names, places(student), strict=True))

    def rows_at(index: Index) -> np.ndarray:
        vectors = np.tile(base.ravel(), (*np.broadcast_shapes(*map(np.shape, index)), 1))
        for (name, axis), positions in zip(axes.items(), index, strict=True):
            vectors[..., place[name]] = axis[positions]
        return vectors.reshape(vectors.shape[:-1] + base.shape)

    recipe = f"grid of {', '.join(axes)}, {digest([base, *axes.values()])}"
    shape, named = tuple(map(len, axes.values())), dict(enumerate(axes.items()))
    return _batch(
        Deferred(shape, student.units, student.inputs, rows_at, recipe, named, Form.of(student))
    )


def plane(origin: MLP, first: MLP, second: MLP, /, a: Any, b: Any) -> MLP:
    """The students origin + a·(first − origin) + b·(second − origin), with batch axes (a, b).

    The three students themselves are at (a, b) = (0, 0), (1, 0) and (0, 1).
    """
    corners = {"origin": origin, "first": first, "second": second}
    base, *others = (_one_student(name, network) for name, network in corners.items())
    if len({network.inner.shape for network in corners.values()}) > 1:
        shapes = ", ".join(str(network.inner.shape) for network in corners.values())
        raise ValueError(f"origin, first and second must have one shape, got {shapes}")
    if len({Form.of(network) for network in corners.values()}) > 1:
        raise ValueError(
            "origin, first and second must have the same activation, biases and outputs"
        )
    a, b = _axis("a", a), _axis("b", b)

    def rows_at(index: Index) -> np.ndarray:
        across, up = a[index[0]][..., None, None], b[index[1]][..., None, None]
        return base + across * (others[0] - base) + up * (others[1] - base)

    recipe = f"plane, {digest([base, *others, a, b])}"
    return _batch(
        Deferred(
            (len(a), len(b)), origin.units, origin.inputs, rows_at, recipe, form=Form.of(origin)
        )
    )


def random_starts(
    count: int,
    units: int,
    inputs: int,
    *,
    seed: int = 0,
    distribution: str = "uniform",
    scale: float = 1.0,
    activation: Activation = "erf",
    inner_bias: bool = False,
    outer_bias: bool = False,
    outputs: int | None = None,
) -> MLP:
    """Draw every weight independently. A larger `count` begins with the same starts.

    `distribution` is `"uniform"`, on [−scale, scale], or `"normal"`, with deviation `scale`.
    The other keywords say what kind of network to draw. `outputs` gives it an axis of outputs.
    """
    if distribution not in ("uniform", "normal"):
        raise ValueError(f"distribution must be 'uniform' or 'normal', got {distribution!r}")
    seed, count = whole_number("seed", seed, at_least=0), whole_number("count", count)
    units, inputs = whole_number("units", units), whole_number("inputs", inputs)
    spread = float(scalar("scale", scale, at_least=0))
    function_of("activation", activation)
    output_shape = () if outputs is None else (whole_number("outputs", outputs),)
    form = Form(activation, bool(inner_bias), bool(outer_bias), output_shape)
    shape = form.shape(units, inputs)
    stream = _Stream(seed, distribution, count, math.prod(shape))

    def rows_at(index: Index) -> np.ndarray:
        vectors = stream.take(np.ravel(index[0]))
        rows = spread * vectors.reshape(*np.shape(index[0]), *shape)
        rows[..., units:, : -form.outputs] = 0
        return rows

    recipe = f"random, {distribution} with scale {spread!r} and seed {seed}"
    return _batch(Deferred((count,), units, inputs, rows_at, recipe, form=form))


def digest(arrays: Iterable[Any]) -> str:
    """A short text that differs if the arrays do."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr(np.shape(array)).encode())
        state.update(np.ascontiguousarray(array, "<f8").data)
    return f"sha256 {state.hexdigest()[:16]}"


class _Stream:
    """One generator's vectors. It can go to any page of them."""

    def __init__(self, seed: int, distribution: str, count: int, size: int) -> None:
        self._generator, self._normal = np.random.default_rng(seed), distribution == "normal"
        self._page = (min(count, max(1, _WEIGHTS_IN_PAGE // size)), size)
        self._states, self._lock = [self._generator.bit_generator.state], threading.Lock()

    def take(self, positions: np.ndarray) -> Float[np.ndarray, "positions p"]:
        vectors, order = np.empty((len(positions), self._page[1])), positions.argsort(kind="stable")
        pages, within = np.divmod(positions[order], self._page[0])
        edges = np.flatnonzero(np.diff(pages, prepend=-1, append=-1))
        with self._lock:
            for first, last in itertools.pairwise(edges):
                drawn = self._draw(int(pages[first]))
                vectors[order[first:last]] = drawn[within[first:last]]
        return vectors

    def _draw(self, page: int) -> Float[np.ndarray, "page p"]:
        generator, bits = self._generator, cast(Any, self._generator.bit_generator)
        if not self._normal:
            bits.state = self._states[0]
            bits.advance(page * math.prod(self._page))
            return 2 * generator.random(self._page) - 1
        # A normal number takes a varying count of bits, so each page is found from the last.
        for known in range(min(page, len(self._states) - 1), page + 1):
            bits.state = self._states[known]
            drawn = generator.standard_normal(self._page)
            self._states[known + 1 : known + 2] = [bits.state]
        return drawn


def _batch(starts: Deferred) -> MLP:
    count = math.prod(starts.batch_shape)
    if count > MOST_STARTS:
        raise ValueError(f"{count:,} starts are too many; the limit is {MOST_STARTS:,}")
    return starts[...] if count <= _MOST_MADE_AT_ONCE else cast(MLP, starts)


def _one_student(name: str, network: MLP) -> Float[np.ndarray, "k n+1"]:
    check_type(name, network, single=True)
    return host_rows(network)


def _axis(name: str, values: Any) -> Float[np.ndarray, " values"]:
    axis = np.asarray(bounded(name, values))
    if axis.ndim != 1 or not len(axis):
        raise ValueError(f"{name} must be a list of one or more values, got shape {axis.shape}")
    return axis
