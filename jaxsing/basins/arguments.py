"""Checks on the arguments that only `sweep` has."""

import math
from concurrent.futures import Executor
from typing import Any

import numpy as np

from jaxsing.basins.blocks import Shape
from jaxsing.basins.starts import MOST_STARTS
from jaxsing.network.mlp import MLP


def result_shape(students: MLP, teacher: MLP, rates: list[np.ndarray]) -> Shape:
    """The batch axes of the result, to which the starts, teachers and rates broadcast."""
    shape = students.batch_shape
    others = {
        "teacher": (teacher.batch_shape, "teacher[:, None] gives each teacher all of the starts"),
        "rate": (
            np.broadcast_shapes(*(part.shape for part in rates)),
            "a tuple (inner, outer) gives each layer its own rate",
        ),
    }
    if 0 in shape:
        raise ValueError(f"students is empty: the batch has shape {shape}")
    for name, (other, hint) in others.items():
        if 0 in other:
            raise ValueError(f"{name} is empty: the batch has shape {other}")
        try:
            shape = np.broadcast_shapes(shape, other)
        except ValueError:
            raise ValueError(
                f"{name} has shape {other}, which does not broadcast against the starts' "
                f"{shape}; {hint}"
            ) from None
    if math.prod(shape) > MOST_STARTS:
        raise ValueError(f"{math.prod(shape):,} starts are too many; the limit is {MOST_STARTS:,}")
    return shape


def checked_sweep_solver(solver: Any) -> Any:
    """A diffrax solver, or `None` for our own engine."""
    if solver is None:
        return None
    # Imported here because diffrax is slow to load, and the default has no need of it.
    from jaxsing.dynamics.integrate import checked_solver

    return checked_solver(solver)


def checked_executor(executor: Any) -> Executor | None:
    """An executor, or `None` for this machine's own threads."""
    if hasattr(executor, "get_executor"):  # A Dask client.
        return executor.get_executor(pure=False)
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, got {type(executor).__name__}"
        )
    return executor
