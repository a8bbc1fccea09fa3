"""Run a program for one student on the CPU, as native code.

One run is a long chain of tiny steps. A GPU, or XLA's thread pool, would only slow it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.dynamics.solver import Rodas5P
from jaxsing.landscape.hardware import host
from jaxsing.network.checks import is_traced

T = TypeVar("T")


def can_be_native(numbers: Any, solver: Any = None) -> bool:
    """Whether `natively` can take these numbers, and steps of this solver."""
    ours = solver is None or type(solver) is Rodas5P
    return ours and host() is not None and not is_traced(numbers)


def natively(function: Callable[..., T], numbers: Any, *policy: Any, effort: int = 3) -> T:
    """`function(numbers, *policy)`, which may use `single_kernel`. `numbers` is a tree of floats.

    `effort` is that of `Hardware.compiler_options`.
    """
    leaves, structure = jax.tree.flatten(numbers)
    program = _compile(function, structure, tuple(leaf.shape for leaf in leaves), policy, effort)
    # Each array that is passed costs as much as ten steps.
    return program(np.concatenate([np.asarray(leaf, float).ravel() for leaf in leaves]))


@functools.lru_cache(maxsize=256)
def _compile(
    function: Callable[..., T],
    structure: Any,
    shapes: tuple[tuple[int, ...], ...],
    policy: tuple,
    effort: int,
) -> Callable[[np.ndarray], T]:
    ends, cpu = np.cumsum([math.prod(shape) for shape in shapes]), host()
    assert cpu is not None

    def run(packed: Array) -> T:
        leaves = map(jnp.reshape, jnp.split(packed, ends[:-1]), shapes)
        return function(jax.tree.unflatten(structure, leaves), *policy)

    with cpu.context():
        example = jax.device_put(np.zeros(ends[-1]), cpu.device)
        return jax.jit(run).lower(example).compile(cpu.compiler_options(effort))
