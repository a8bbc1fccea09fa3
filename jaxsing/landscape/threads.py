"""Give each lane of a small network a GPU thread, which takes many turns of a loop in one kernel.

XLA launches a kernel or more for each turn of a loop, and they pass their numbers through memory.
But the function that combines the elements of a reduction may be any code on scalars, and XLA
runs it again and again within a thread, on registers. So here a turn is that function.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.landscape.lanes import for_gpu
from jaxsing.landscape.pieces import as_number, in_pieces
from jaxsing.landscape.scalars import Entries, Scalars, entries

T = TypeVar("T")

_TURNS = 3  # Of a search, in one kernel.


def take_turns(lanes: int, most: int, turn: Callable[[Any, T], T], fixed: Any, value: T) -> T:
    """Apply `turn(fixed, value)` at least once, and up to `most` times.

    XLA takes all of them in one thread if `most` is odd and from 3 to 31.
    """
    traced, arguments, structure = _trace_one_lane(lanes, turn, fixed, value)
    held = len(jax.tree.leaves(fixed))

    def one(arrays: list[Entries]) -> list[Entries]:
        return Scalars().evaluate(traced, *arrays)

    return _assemble(lanes, structure, _in_kernel(lanes, most, one, arguments, held))


def by_thread(lanes: int, function: Callable[..., T]) -> Callable[..., T]:
    """`function` for each lane on its own, with a kernel for each of its `while` loops."""

    def loop(eqn: Any, operands: list[Entries]) -> list[Entries]:
        held, params = len(operands) - len(eqn.outvars), eqn.params
        fixed, start = operands[:held], operands[held:]

        def repeat(body: Callable, go_on: Callable) -> list[Entries]:
            def next_carry(carry: tuple) -> tuple:
                return carry[0] + 1, _vectors(lanes, body(fixed + _like(start, carry[1])))

            first = (0, _vectors(lanes, start))
            _, last = jax.lax.while_loop(
                lambda c: go_on(c[0], _like(start, c[1])), next_carry, first
            )
            return _like(start, last)

        if eqn.primitive is jax.lax.scan_p:
            return repeat(
                lambda arrays: Scalars(loop).evaluate(params["jaxpr"], *arrays),
                lambda turn, _: turn < params["length"],
            )

        def is_running(scalars: Scalars, arrays: list[Entries]) -> Array:
            own = arrays[: params["cond_nconsts"]] + arrays[held:]
            return scalars.evaluate(params["cond_jaxpr"], *own)[0].item()

        def turn(arrays: list[Entries]) -> list[Entries]:
            scalars = Scalars()
            running = is_running(scalars, arrays)
            new = scalars.evaluate(params["body_jaxpr"], *arrays[params["cond_nconsts"] :])
            pairs = zip(_flat(new), _flat(arrays[held:]), strict=True)
            return _like(new, [jax.lax.select(running, *pair) for pair in pairs])

        return repeat(
            lambda arrays: _in_kernel(lanes, _TURNS, turn, arrays, held),
            lambda _, arrays: jnp.any(is_running(Scalars(), fixed + arrays)),
        )

    def call(*args: Any) -> T:
        traced, arguments, structure = _trace_one_lane(lanes, function, *args)
        return _assemble(lanes, structure, Scalars(loop).evaluate(traced, *arguments))

    return call


def _in_kernel(
    lanes: int, most: int, turn: Callable, arrays: list[Entries], held: int
) -> list[Entries]:
    """Take turns on all but the first `held` arrays.

    The reduction is over copies of the arrays, each with a count of its turns. Two combine into
    the next turn of the one that is further on. So its order changes only how many are taken.
    """
    given = _flat(arrays)
    moving = len(_flat(arrays[held:]))
    # What is both fixed and known needs no register.
    carried = [i for i, x in enumerate(given) if i >= len(given) - moving or not np.isscalar(x)]

    def on_numbers(*numbers: Array) -> list[Array]:
        values = list(given)
        for place, number in zip(carried, numbers, strict=True):
            values[place] = jax.lax.convert_element_type(number, given[place].dtype)
        return [as_number(value) for value in _flat(turn(_like(arrays, values)))]

    def combine(first: list[Array], second: list[Array]) -> list[Array]:
        ahead = first[0] > second[0]
        count, *numbers = (jax.lax.select(ahead, *pair) for pair in zip(first, second, strict=True))
        numbers[-moving:] = in_pieces(on_numbers, *numbers)
        return [jax.lax.select(count < 0, count, count + 1), *numbers]

    numbers: list[Any] = [0.0, *(as_number(given[place]) for place in carried)]
    copies = [jnp.broadcast_to(number, (most, lanes)) for number in numbers]
    last = jax.lax.reduce(copies, [np.float64(-1)] * len(copies), combine, [0])
    # If any result is unused, StableHLO searches `combine` for its sources, in exponential time.
    pairs = zip(jax.lax.optimization_barrier(last)[-moving:], given[-moving:], strict=True)
    return _like(arrays[held:], [number.astype(old.dtype) for number, old in pairs])


def _trace_one_lane(lanes: int, function: Callable, *args: Any) -> tuple[Any, list[Entries], Any]:
    """The jaxpr, its arguments and the tree of its results. Only a lane axis is `lanes` long."""
    leaves, structure = jax.tree.flatten(args)
    arguments, shapes = [], []
    for leaf in map(jnp.asarray, leaves):
        in_lanes = leaf.shape[-1:] == (lanes,)
        shape = (*leaf.shape[:-1], 1) if in_lanes else leaf.shape
        rows = jnp.broadcast_to(
            leaf.reshape(-1, lanes if in_lanes else 1), (np.prod(shape, dtype=int), lanes)
        )
        arguments.append(entries(jnp.unstack(rows), shape))
        shapes.append(jax.ShapeDtypeStruct(shape, leaf.dtype))
    trace = jax.make_jaxpr(for_gpu(function), return_shape=True)
    traced, results = trace(*jax.tree.unflatten(structure, shapes))
    return traced, arguments, jax.tree.structure(results)


def _assemble(lanes: int, structure: Any, arrays: list[Entries]) -> Any:
    leaves = [jnp.stack(_vectors(lanes, [a])).reshape(*a.shape[:-1], lanes) for a in arrays]
    return jax.tree.unflatten(structure, leaves)


def _flat(arrays: list[Entries]) -> list[Any]:
    return [entry for array in arrays for entry in array.flat]


def _vectors(lanes: int, arrays: list[Entries]) -> list[Array]:
    return [jnp.broadcast_to(entry, (lanes,)) for entry in _flat(arrays)]


def _like(arrays: list[Entries], values: list[Any]) -> list[Entries]:
    rest = iter(values)
    return [entries([next(rest) for _ in array.flat], array.shape) for array in arrays]
