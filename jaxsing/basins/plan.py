"""How a sweep is laid out on the device that it runs on."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax

from jaxsing.landscape.hardware import CPU_LANES, Hardware
from jaxsing.landscape.pieces import TooWideError
from jaxsing.landscape.task import Outline
from jaxsing.landscape.threads import by_thread, take_turns

T = TypeVar("T")

_MOST_WEIGHTS_IN_LANES = 110  # Above this, one student's matrix is enough to fill the cache.
_SMALL_NETWORK = 12  # Weights. Up to here a step is so cheap that refills and calls count.

# More lanes than fill a GPU would only slow a small sweep, and a sweep's end.
_GPU_LANES, _GPU_LANES_IF_WIDE = 2**15, 2**10
_LANES_FOR_CORE = 256  # A step takes all 255 registers, so a multiprocessor holds no more threads.
_GPU_MATRIX_ENTRIES = 2**20
_GPU_WORKSPACE = 2**31  # Bytes for the matrices of one block,
_SHARE_OF_MEMORY = 1 / 16  # or this much of a small card.
_MOST_WEIGHTS_IN_THREAD, _MOST_PAIRS_IN_THREAD = 8, 14  # More would overflow its registers.
_FEWEST_THREADS = 32
_STEPS_IN_THREAD = 15


class Plan(NamedTuple):
    """All that compiled code is fixed to. None of it depends on the number of starts."""

    units: int
    teacher_units: int
    inputs: int
    outline: Outline
    many_teachers: bool  # Each start has its own.
    hardware: Hardware
    lanes: int  # Students that step together.
    capacity: int  # Starts that one call works through.
    steps_per_refill: int
    threaded: bool  # Each lane is a GPU thread, with all of its numbers in registers.

    @property
    def weights(self) -> int:
        """The number of a student's weights."""
        return math.prod(self.outline.form.shape(self.units, self.inputs))

    @property
    def workspace(self) -> int:
        """The bytes that one call needs, roughly."""
        per_lane = _bytes_for_lane(self.weights, self.units + self.teacher_units)
        return self.lanes * per_lane + self.capacity * 64 * (3 * self.weights + 20)

    @property
    def block(self) -> int:
        """The most starts in one block of a store, which is the work that a crash can lose."""
        return 16 * self.capacity if self.hardware.on_cpu else self.capacity

    @property
    def least_sent(self) -> int:
        """The fewest starts that are worth sending to another process."""
        return min(max(self.lanes, 6 * self.capacity // self.weights), self.capacity)

    def compiler_options(self, *, hot: bool) -> dict[str, Any]:
        """XLA's options. The `hot` program is the one that takes the steps."""
        # WHILE in `xla_gpu_enable_command_buffer` would keep loops off the host, but a sweep with
        # it gave wrong results in JAX 0.11.2.
        # In a large network the others are a sliver of the work, but most of the compilation.
        return self.hardware.compiler_options(3 if hot or self.weights <= _SMALL_NETWORK else 1)

    def take_steps(self, step: Callable[[Any, T], T], fixed: Any, value: T) -> T:
        """Apply `step(fixed, value)` until it is time to refill the lanes."""
        if self.threaded:
            with contextlib.suppress(TooWideError):
                return take_turns(self.lanes, self.steps_per_refill, step, fixed, value)
        return jax.lax.fori_loop(0, self.steps_per_refill, lambda _, old: step(fixed, old), value)

    def search(self, function: Callable[..., T]) -> Callable[..., T]:
        """Compile a search whose loops end in each lane on their own."""

        def call(*args: Any) -> T:
            if self.threaded:
                with contextlib.suppress(TooWideError):
                    return by_thread(self.lanes, function)(*args)
            return self.hardware.kernel(function)(*args)

        return call

    def smaller(self) -> "Plan":
        """A plan for a GPU on which this one ran out of memory."""
        lanes = self.lanes // 4
        if lanes < (_FEWEST_THREADS if self.threaded else 1):
            raise MemoryError(_too_big(self, "has less than that free"))
        return self._replace(lanes=lanes, capacity=self.capacity // 4)


def make_plan(
    units: int,
    teacher_units: int,
    inputs: int,
    outline: Outline,
    many_teachers: bool,
    hardware: Hardware,
) -> Plan:
    """Choose the sizes for networks of this shape, on this device."""
    shape = (units, teacher_units, inputs, outline, many_teachers, hardware)
    weights, plain = math.prod(outline.form.shape(units, inputs)), outline == Outline()
    small = weights <= _SMALL_NETWORK and outline.is_quick
    refill = 4 if small else 1
    if hardware.on_cpu:
        lanes = CPU_LANES if weights <= _MOST_WEIGHTS_IN_LANES else 1
        return Plan(
            *shape, lanes, lanes * (64 if small else 16 if outline.is_quick else 4), refill, False
        )

    cores, memory = _size_of(hardware.device)
    room = min(_GPU_WORKSPACE, int(_SHARE_OF_MEMORY * memory))
    most = min(_GPU_LANES, room // _bytes_for_lane(weights, units + teacher_units))
    few_pairs = units * (units + teacher_units) <= _MOST_PAIRS_IN_THREAD
    if plain and weights <= _MOST_WEIGHTS_IN_THREAD and few_pairs and most >= _FEWEST_THREADS:
        lanes = _power_of_two(min(most, _LANES_FOR_CORE * cores))
        return Plan(*shape, lanes, 2 * lanes, _STEPS_IN_THREAD, True)
    lanes = _power_of_two(min(most, max(_GPU_MATRIX_ENTRIES // weights**2, _GPU_LANES_IF_WIDE)))
    plan = Plan(*shape, lanes, 4 * lanes, refill, False)
    if plan.workspace > memory:
        raise MemoryError(_too_big(plan, f"lets JAX use {memory / 1e9:,.1f} GB"))
    return plan


@functools.cache
def _size_of(device: Any) -> tuple[int, int]:
    """Its multiprocessors, and the bytes that JAX may use. What is free would vary between runs."""
    memory = (device.memory_stats() or {}).get("bytes_limit") or 2**62
    return getattr(device, "core_count", _GPU_LANES), memory


def _bytes_for_lane(weights: int, all_units: int) -> int:
    return 8 * weights * (6 * weights + 8 * all_units + 60)


def _power_of_two(most: int) -> int:
    return 2 ** max(0, most.bit_length() - 1)


def _too_big(plan: Plan, shortage: str) -> str:
    return (
        f"a sweep of students with {plan.weights:,} weights needs about "
        f"{plan.workspace / 1e9:,.3g} GB of GPU memory, and {plan.hardware.device} {shortage}; "
        "JAX_PLATFORMS=cpu runs it on the CPU"
    )
