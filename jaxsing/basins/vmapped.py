"""The stand-in for the engine when the user names a solver: diffrax under `vmap`."""

import functools
from typing import Any

import jax
from jaxtyping import Array

from jaxsing.basins.hardware import Plan
from jaxsing.basins.programs import Program
from jaxsing.dynamics.integrate import integrate
from jaxsing.dynamics.problem import Problem, State


@functools.lru_cache(maxsize=32)
def vmapped_advance(plan: Plan, shapes: tuple, device: Any, solver: Any, max_steps: int) -> Program:
    """A program that is called as `Programs.advance` is, on one block of lanes at a time."""

    def advance(shared: tuple[Problem, Array, Array], block: State, count: Array) -> State:
        def run(state: State) -> State:
            return integrate(shared[0], state, solver, max_steps)[0]

        return jax.vmap(run, in_axes=-1, out_axes=-1)(block)

    return Program(advance, plan._replace(on_cpu=False), plan.lanes)
