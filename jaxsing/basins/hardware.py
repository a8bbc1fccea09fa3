"""How a sweep is laid out on the device that it runs on."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax

from jaxsing.landscape.lanes import single_kernel

T = TypeVar("T")

_CPU_LANES = 64  # With fewer the compiler stops vectorising, and more leave the cache.
_MOST_WEIGHTS_IN_LANES = 110  # Above this, one student's matrix is enough to fill the cache.
_SMALL_NETWORK = 12  # Weights. Up to here a step is so cheap that refills and calls count.
_GPU_LANES = 2**16
_GPU_WORKSPACE = 2**31  # Bytes for the matrices of one block.


class Plan(NamedTuple):
    """All that compiled code is fixed to. None of it depends on the number of starts."""

    units: int
    teacher_units: int
    inputs: int
    device: Any
    on_cpu: bool
    lanes: int  # Students that step together.
    capacity: int  # Starts that one call works through.
    steps_per_refill: int
    workspace: int  # Bytes that one call needs, roughly.

    def kernel(self, function: Callable[..., T]) -> Callable[..., T]:
        """Compile the work on one block in the way that suits the device."""
        return single_kernel(function) if self.on_cpu else function

    @contextlib.contextmanager
    def context(self) -> Iterator[None]:
        """The settings of JAX that a new thread does not inherit."""
        with jax.enable_x64(True), jax.default_device(self.device):
            yield

    def compiler_options(self, *, hot: bool) -> dict[str, Any]:
        """XLA's options for the CPU. The `hot` program is the one that takes the steps."""
        # In a large network the others are a sliver of the work, but most of the compilation.
        optimise = hot or self.units * (self.inputs + 1) <= _SMALL_NETWORK
        options = {
            "xla_backend_optimization_level": 3 if optimise else 1,
            "xla_cpu_prefer_vector_width": 512,
            # A single kernel cannot hold calls to libraries.
            "xla_cpu_experimental_ynn_fusion_type": "",
            # This pass would hoist the work out of `skip_unless`, so that it was never skipped.
            "xla_disable_hlo_passes": "while-loop-invariant-code-motion",
        }
        return options if self.device.platform == "cpu" else {}

    @property
    def workers(self) -> int:
        """One thread for each core, or two for a GPU so that it has work while the host sorts."""
        if not self.on_cpu:
            return 2
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def make_plan(units: int, teacher_units: int, inputs: int) -> Plan:
    """Choose the sizes for networks of this shape, on JAX's default device: a GPU if it has one."""
    device = jax.device_put(0).device
    on_cpu, weights = _is_cpu(device), units * (inputs + 1)
    small = weights <= _SMALL_NETWORK
    per_lane = 8 * (6 * weights**2 + 8 * units * (units + teacher_units) * inputs + 60 * weights)
    if on_cpu:
        lanes = _CPU_LANES if weights <= _MOST_WEIGHTS_IN_LANES else 1
        capacity = lanes * (64 if small else 16)
    else:
        lanes = min(_GPU_LANES, 2 ** max(0, (_GPU_WORKSPACE // per_lane).bit_length() - 1))
        capacity = lanes * 8
    workspace = lanes * per_lane + capacity * 64 * (3 * weights + 20)
    refill = 4 if small else 1
    return Plan(units, teacher_units, inputs, device, on_cpu, lanes, capacity, refill, workspace)


def _is_cpu(device: Any) -> bool:
    return device.platform == "cpu"
