"""Where samples come from: a teacher and a seed, or the user's arrays."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt64

from jaxsing.dynamics.stochastic.backprop import Tile, layers_of, output
from jaxsing.dynamics.stochastic.chance import key_of, normals
from jaxsing.landscape.arguments import check_network, check_networks
from jaxsing.landscape.lanes import shared, stored
from jaxsing.network.checks import check_range, real_numbers, scalar, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import to_rows

_CHUNK = 2048  # Samples that `samples` draws in one call, whatever the count.


class Sampler(NamedTuple):
    """The paper's eqs. (6) and (7): x ~ N(0, I), and y = f₀(x) + ε."""

    teacher: Float[Array, "m n+1"]
    noise: Float[Array, ""]

    def label_scale(self) -> Float[Array, ""]:
        """About the size of the largest label."""
        return jnp.abs(self.teacher[:, -1]).sum() + self.noise

    def take(self, key: UInt64[Array, "1 *lanes"], index: Int[Array, "samples *#lanes"]) -> Tile:
        """The samples at these places in each key's endless sequence."""
        numbers = normals(key, index, self.teacher.shape[1])
        x, teacher = numbers[:-1], layers_of(shared(self.teacher, index.ndim - 1))
        return Tile(x, stored(output(teacher, x) + self.noise * numbers[-1]))


class Arrays(NamedTuple):
    """The user's samples, which are the same for every seed."""

    x: Float[Array, "size n"]
    y: Float[Array, " size"]

    def label_scale(self) -> Float[Array, ""]:
        """The size of the largest label."""
        return jnp.abs(self.y).max()

    def take(self, key: Array, index: Int[Array, "samples *#lanes"]) -> Tile:
        """The samples in these rows."""
        x, y = (jnp.take(array, index, 0, mode="clip") for array in self)
        return stored(Tile(jnp.moveaxis(x, -1, 0), y))


def samples(
    teacher: MLP, count: int, *, noise: Any = 0.0, seed: int = 0
) -> tuple[Float[np.ndarray, "count n"], Float[np.ndarray, " count"]]:
    """Draw x ~ N(0, I) and y = teacher(x) + ε, where ε is normal with standard deviation `noise`.

    These are the samples of `sgd` with this seed: its fixed set if `data=count`, and otherwise
    the first of its fresh ones.

    >>> import jaxsing as js
    >>> x, y = js.samples(js.guo.teacher(), 200, noise=0.05, seed=7)
    >>> x.shape, y.shape
    ((200, 2), (200,))
    """
    check_network("teacher", teacher, single=True)
    count, seed = whole_number("count", count), whole_number("seed", seed, at_least=0)
    require_memory(f"{count:,} samples", 8 * count * (teacher.inputs + 1))
    draw = functools.partial(_draw, teacher, _checked_noise(noise), seed)
    x, y = np.empty((count, teacher.inputs)), np.empty(count)
    for first in range(0, count, _CHUNK):
        for whole, part in zip((x, y), draw(first), strict=True):
            whole[first : first + _CHUNK] = np.asarray(part)[: count - first]
    return x, y


def checked_source(
    students: MLP, teacher: MLP | None, data: Any, noise: Any
) -> tuple[Sampler | Arrays, int | None]:
    """Where the samples come from, and how many there are unless they are fresh."""
    noise = _checked_noise(noise)
    if teacher is None:
        check_network("students", students, single=False)
    else:
        check_networks(students, teacher, "students")
    if isinstance(data, tuple | list):
        if np.asarray(noise):
            raise ValueError("noise is added to a teacher's labels only; add it to your own y")
        arrays = _checked_arrays(data, students.inputs)
        return arrays, len(arrays.y)
    if teacher is None:
        raise ValueError("sgd needs a teacher to draw samples from, or data=(x, y)")
    if np.ndim(data):
        raise ValueError(f"data must be a count or a pair (x, y), got one array {np.shape(data)}")
    return Sampler(to_rows(teacher), noise), None if data is None else whole_number("data", data)


def _checked_noise(noise: Any) -> Float[Array, ""]:
    return scalar("noise", noise, at_least=0, at_most=1e50)


def _checked_arrays(data: Any, inputs: int) -> Arrays:
    """Check the user's `(x, y)`, and copy it so that later changes to it do no harm."""
    if len(data) != 2:
        raise ValueError(f"data as arrays must be (x, y), got {len(data)} entries")
    x, y = real_numbers("data's x", data[0]), real_numbers("data's y", data[1])
    if x.shape[1:] != (inputs,) or not len(x):
        raise ValueError(
            f"data's x must have shape (samples, {inputs}), with at least one sample, got {x.shape}"
        )
    if y.shape != x.shape[:1]:
        raise ValueError(f"data's y must have shape {x.shape[:1]} to match x, got {y.shape}")
    check_range("data's x", x, at_least=-1e50, at_most=1e50)
    check_range("data's y", y, at_least=-1e50, at_most=1e50)
    return Arrays(*jax.device_put((x.copy(), y.copy())))


@jax.jit
def _draw(teacher: MLP, noise: Array, seed: Array, first: Array) -> tuple[Array, Array]:
    x, y = Sampler(to_rows(teacher), noise).take(key_of(seed)[None], first + jnp.arange(_CHUNK))
    return x.T, y
