"""Tools for code that runs on many students side by side.

The numerics take arrays whose *trailing* axis, if there is one, runs over students: the
lanes. One vector instruction then serves several students, and the same code serves one
student with no lane axis at all.
"""

import contextvars
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float

T = TypeVar("T")

_in_single_kernel = contextvars.ContextVar("in_single_kernel", default=False)
_on_gpu = contextvars.ContextVar("on_gpu", default=False)


def shared(array: Any, lane_axes: int) -> Array:
    """Give an array that all lanes share the trailing axes that let it broadcast."""
    return jnp.reshape(array, jnp.shape(array) + (1,) * lane_axes)


def identity(size: int, lane_axes: int) -> Float[Array, "size size ..."]:
    """The identity matrix in every lane."""
    return shared(jnp.eye(size), lane_axes)


def total(terms: Array, axis: int) -> Array:
    """Sum over an axis of units or inputs.

    The lanes vectorise only if theirs is the innermost loop, so sums are written out,
    except those that the compiler unrolls itself and those too long to compile quickly.
    """
    count = terms.shape[axis]
    for_cpu = _in_single_kernel.get() and terms.shape[-1] > 1 and 8 < count <= 48
    if not (for_cpu or (_on_gpu.get() and count <= 16)):
        return terms.sum(axis)
    return functools.reduce(operator.add, jnp.unstack(terms, axis=axis))


def select(condition: Array, if_true: T, if_false: T) -> T:
    """Choose between two trees lane by lane."""
    return jax.tree.map(
        lambda a, b: jnp.where(jnp.broadcast_to(condition, jnp.shape(a)), a, b), if_true, if_false
    )


def flat(rows: Array) -> Array:
    """Merge the first two axes: `(k, n+1, *lanes)` becomes `(p, *lanes)`."""
    return rows.reshape(-1, *rows.shape[2:])


def put(array: Array, value: Array, *index: Array | int) -> Array:
    """`array.at[index].set(value)`, in the form that is sure to work in place."""
    block = jnp.expand_dims(value, range(len(index)))
    start = (*index, *[0] * value.ndim)
    return jax.lax.dynamic_update_slice(array, block, start, allow_negative_indices=False)


def single_kernel(function: Callable[..., T]) -> Callable[..., T]:
    """Have XLA's CPU back end compile `function`, loops and all, as one native function.

    By default each fused operation is a task for a thread pool, which costs more than the
    work itself on a block that fits in cache. XLA marks its own small loops with this
    attribute for the same reason. `function` must not scatter, sort or call LAPACK.
    """

    def call(*args: Any) -> T:
        token = _in_single_kernel.set(True)
        try:
            traced, shapes = jax.make_jaxpr(function, return_shape=True)(*args)

            # XLA aborts if it finds an input of a kernel unused. So every input, including the
            # values that `function` closes over, first passes through one call that it must keep.
            def kernel(*inputs: list[Array]) -> list[Array]:
                constants, leaves = stored(inputs)
                return jax.core.eval_jaxpr(traced.jaxpr, constants, *leaves)

            results = jax.jit(kernel)(traced.consts, jax.tree.leaves(args))
        finally:
            _in_single_kernel.reset(token)
        return jax.tree.unflatten(
            jax.tree.structure(shapes), _keep_call(results, xla_cpu_small_call="true")
        )

    return call


def for_gpu(function: Callable[..., T]) -> Callable[..., T]:
    """Trace `function` as straight code with no barriers, which a GPU runs in few kernels."""

    def call(*args: Any) -> T:
        token = _on_gpu.set(True)
        try:
            return function(*args)
        finally:
            _on_gpu.reset(token)

    return call


def is_in_single_kernel() -> bool:
    """Whether this code is being traced by `single_kernel`."""
    return _in_single_kernel.get()


def is_for_gpu() -> bool:
    """Whether this code is being traced by `for_gpu`."""
    return _on_gpu.get()


def repeat(count: int, body: Callable[[Any, T], T], value: T) -> T:
    """A short loop. On a GPU it is written out, so that its turns can fuse."""
    if _on_gpu.get():
        return functools.reduce(lambda value, turn: body(turn, value), range(count), value)
    return jax.lax.fori_loop(0, count, body, value)


def stored(value: T) -> T:
    """Compute `value` once and keep it, where XLA would recompute it for each use."""
    if _in_single_kernel.get():
        # JAX 0.10 drops barriers on the CPU before it fuses, but it respects calls.
        return _keep_call(_unchanged(value))
    return value if _on_gpu.get() else jax.lax.optimization_barrier(value)


def skip_unless(needed: Array, change: Callable[[T], T], value: T) -> T:
    """Apply `change`, which does nothing to lanes where it is not `needed`, if any needs it."""
    if not _in_single_kernel.get():
        return change(value)
    # A loop of no turns leaves `value` where it is. A conditional would copy it.
    return jax.lax.fori_loop(0, needed.any().astype(int), lambda _, old: change(old), value)


@jax.jit
def _unchanged(value: T) -> T:
    # The product keeps JAX from removing the call, and XLA then removes the product.
    return jax.tree.map(lambda leaf: leaf * np.ones((), leaf.dtype), value)


def _keep_call(results: T, **attributes: str) -> T:
    """Stop XLA from inlining the call that made `results`. Tagging a result tags its source."""
    return jax.tree.map(
        lambda leaf: set_xla_metadata(leaf, inlineable="false", **attributes), results
    )
