"""Where a batch waits between programs: in NumPy beside a CPU, and on the device for a GPU.

A queue is a tree of arrays with the starts on the last axis, of which the first `count` are real.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

T = TypeVar("T")


def fill(queue: Any, capacity: int) -> Any:
    """Pad a queue of NumPy arrays to the capacity."""

    def pad(leaf: np.ndarray) -> np.ndarray:
        if leaf.shape[-1] == capacity:
            return leaf
        padded = np.zeros((*leaf.shape[:-1], capacity), leaf.dtype)
        padded[..., : leaf.shape[-1]] = leaf
        return padded

    return jax.tree.map(pad, queue)


def take(queue: Any, index: Any) -> Any:
    """Some starts of a queue."""
    return jax.tree.map(lambda leaf: leaf[..., index], queue)


class OnHost:
    """Queues are NumPy arrays with no padding, so a few starts cost little."""

    def send(self, values: T) -> T:
        """Put values where the programs will want them."""
        return values

    def keep(self, queue: T, count: Any) -> T:
        """Hold on to a program's results."""
        return jax.tree.map(lambda leaf: leaf[..., :count].copy(), jax.device_get(queue))

    def compute(self, function: Callable[..., T], *args: Any) -> T:
        """Apply a function that is written for both NumPy and JAX."""
        return function(*args)

    def update(
        self, wanted: Any, count: Any, change: Callable, capacity: int, lessons: Any, queue: T
    ) -> T:
        """Replace the `wanted` starts with `change(lessons, queue, count)` of just those."""
        chosen = np.flatnonzero(wanted)
        for first in range(0, len(chosen), capacity):
            some = chosen[first : first + capacity]
            changed = change(*fill(take((lessons, queue), some), capacity), len(some))
            for whole, part in zip(*map(jax.tree.leaves, (queue, changed)), strict=True):
                whole[..., some] = np.asarray(part)[..., : len(some)]
        return queue


class OnDevice(OnHost):
    """Queues stay full and on the device, since copying one takes longer than its steps."""

    def send(self, values: T) -> T:
        """As for `OnHost`."""
        return jax.device_put(values)

    def keep(self, queue: T, count: Any) -> T:
        """As for `OnHost`."""
        return queue

    def compute(self, function: Callable[..., T], *args: Any) -> T:
        """As for `OnHost`."""
        return _compiled(function)(*args)

    def update(
        self, wanted: Any, count: Any, change: Callable, capacity: int, lessons: Any, queue: T
    ) -> T:
        """As for `OnHost`. The host does not wait to learn how many there are."""
        chosen, places, count = _to_front(wanted, count, (lessons, queue))
        return _put_back(places, change(*chosen, count), queue)


_compiled = functools.cache(jax.jit)


@jax.jit
def _to_front(wanted: Array, count: Array, queue: T) -> tuple[T, Array, Array]:
    """The wanted starts first, the place of each start among them or −1, and their number."""
    index = jnp.arange(len(wanted))
    wanted &= index < count
    places = jnp.where(wanted, jnp.cumsum(wanted) - 1, -1)
    order = jnp.zeros_like(index).at[places].set(index, mode="drop", wrap_negative_indices=False)
    return take(queue, order), places, wanted.sum()


@jax.jit
def _put_back(places: Array, part: T, whole: T) -> T:
    def merge(new: Array, old: Array) -> Array:
        return jnp.where(jnp.broadcast_to(places, old.shape) < 0, old, new[..., places])

    return jax.tree.map(merge, part, whole)
