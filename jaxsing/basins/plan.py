"""How a sweep is laid out on the device that it runs on."""

from typing import Any, NamedTuple

import jax

from jaxsing.landscape.hardware import CPU_LANES, Hardware
from jaxsing.landscape.threads import by_thread, take_turns

_MOST_WEIGHTS_IN_LANES = 110  # Above this, one student's matrix is enough to fill the cache.
_SMALL_NETWORK = 12  # Weights. Up to here a step is so cheap that refills and calls count.
# A block has enough lanes to fill an H100. More would only slow a small sweep, and a sweep's end.
_GPU_LANES, _GPU_LANES_IF_WIDE = 2**14, 2**10
_GPU_MATRIX_ENTRIES = 2**20
_GPU_WORKSPACE = 2**31  # Bytes for the matrices of one block.


class Plan(NamedTuple):
    """All that compiled code is fixed to. None of it depends on the number of starts."""

    units: int
    teacher_units: int
    inputs: int
    many_teachers: bool  # Each start has its own.
    hardware: Hardware
    lanes: int  # Students that step together.
    capacity: int  # Starts that one call works through.
    steps_per_refill: int
    workspace: int  # Bytes that one call needs, roughly.
    threaded: bool = False

    def repeat(self, turn, fixed, value):
        if self.threaded:
            return take_turns(self.lanes, self.steps_per_refill, turn, fixed, value)
        return jax.lax.fori_loop(0, self.steps_per_refill, lambda _, old: turn(fixed, old), value)

    def search(self, function):
        return by_thread(self.lanes, function) if self.threaded else self.hardware.kernel(function)

    @property
    def block(self) -> int:
        """The most starts in one block of a store, which is the work that a crash can lose."""
        return 16 * self.capacity if self.hardware.on_cpu else self.capacity

    @property
    def least_sent(self) -> int:
        """The fewest starts that are worth sending to another process."""
        return min(
            max(self.lanes, 6 * self.capacity // (self.units * (self.inputs + 1))), self.capacity
        )

    def compiler_options(self, *, hot: bool) -> dict[str, Any]:
        """XLA's options. The `hot` program is the one that takes the steps."""
        # In a large network the others are a sliver of the work, but most of the compilation.
        small = self.units * (self.inputs + 1) <= _SMALL_NETWORK
        return self.hardware.compiler_options(optimise=hot or small)


def make_plan(
    units: int, teacher_units: int, inputs: int, many_teachers: bool, hardware: Hardware
) -> Plan:
    """Choose the sizes for networks of this shape, on this device."""
    weights = units * (inputs + 1)
    small = weights <= _SMALL_NETWORK
    per_lane = 8 * (6 * weights**2 + 8 * units * (units + teacher_units) * inputs + 60 * weights)
    if hardware.on_cpu:
        lanes = CPU_LANES if weights <= _MOST_WEIGHTS_IN_LANES else 1
        capacity = lanes * (64 if small else 16)
    else:
        enough = max(_GPU_MATRIX_ENTRIES // weights**2, _GPU_LANES_IF_WIDE)
        lanes = 2 ** max(0, min(_GPU_LANES, enough, _GPU_WORKSPACE // per_lane).bit_length() - 1)
        capacity = lanes * 4
    workspace = lanes * per_lane + capacity * 64 * (3 * weights + 20)
    refill = 4 if small else 1
    return Plan(
        units, teacher_units, inputs, many_teachers, hardware, lanes, capacity, refill, workspace
    )
