"""Gather the blocks of a sweep into its result: in memory, in a store, or in both."""

import contextlib
import math
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsing.basins.attractors import Attractors, Census
from jaxsing.basins.blocks import Block, Shape, blocks_of
from jaxsing.basins.dispatch import Computed
from jaxsing.basins.variables import attractor_variables
from jaxsing.landscape.hardware import in_threads
from jaxsing.network.mlp import MLP

if TYPE_CHECKING:
    from jaxsing.basins.store.journal import Journal

Compute = Callable[[Iterator[Block]], Generator[Computed, None, None]]


def gather(
    compute: Compute,
    census: Census,
    describe: Callable[[Attractors], Attractors],
    starts: MLP,
    block: Shape,
    kept: dict[str, tuple[Any, Shape]],
    journal: "Journal | None",
    writers: int,
    progress: Callable[[int], Any],
) -> tuple[dict[str, np.ndarray], Attractors]:
    """Compute the blocks that `journal` lacks. Give the `kept` results, and the attractors."""
    shape, count = starts.batch_shape, math.prod(starts.batch_shape)
    results = {name: np.empty((count, *own), dtype) for name, (dtype, own) in kept.items()}

    def take(computed: Computed) -> None:
        found = computed.results | {"attractor": census.add(computed.seen)}
        for name, whole in results.items():
            if computed.block.size == count:
                results[name] = np.require(found[name], whole.dtype, "W")
            else:
                whole[computed.block.first :][: computed.block.size] = found[name]

    done: dict[int, int] = {}
    if journal is not None:
        block = journal.block
        for computed in journal.recover():
            take(computed)
            done[computed.block.number] = computed.block.size
            progress(computed.block.size)
        if sum(done.values()) < count:
            journal.begin()
    todo = (part for part in blocks_of(shape, block) if part.number not in done)
    with contextlib.ExitStack() as stack:  # So that no thread outlives an error.
        fresh = stack.enter_context(contextlib.closing(compute(todo)))
        if journal is not None:
            fresh = stack.enter_context(
                contextlib.closing(in_threads(journal.write, fresh, writers))
            )
        for computed in fresh:
            take(computed)

    found, final = census.close()
    attractors = describe(found)
    if journal is not None:
        journal.finish(
            attractor_variables(attractors, starts), lambda seen: final[census.add(seen)]
        )
    if kept:
        for part in blocks_of((count,)):
            results["attractor"][part.region] = final[results["attractor"][part.region]]
    return {name: a.reshape(shape + a.shape[1:]) for name, a in results.items()}, attractors
