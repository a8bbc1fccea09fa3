"""How a sweep is laid out on the device that it runs on."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax

from jaxsing.landscape.lanes import single_kernel

T = TypeVar("T")

_CPU_LANES = 64  # With fewer the compiler stops vectorising, and more leave the cache.
_MOST_WEIGHTS_IN_LANES = 110  # Above this, one student's matrix is enough to fill the cache.
_GPU_WORKSPACE = 2**31  # Bytes.


class Plan(NamedTuple):
    """The sizes that compiled code is fixed to. They never depend on the number of starts."""

    on_cpu: bool
    lanes: int  # Students that step together.
    capacity: int  # Starts that one call works through.
    steps_per_refill: int
    workspace: int  # Bytes that one call needs, roughly.

    def kernel(self, function: Callable[..., T]) -> Callable[..., T]:
        """Compile the work on one block in the way that suits the device."""
        return single_kernel(function) if self.on_cpu else function

    @property
    def compiler_options(self) -> dict[str, Any]:
        """Use AVX-512 where there is any, and no library fusions, which a kernel cannot hold."""
        options = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_experimental_ynn_fusion_type": ""}
        return options if self.on_cpu else {}


def make_plan(units: int, teacher_units: int, inputs: int, platform: str) -> Plan:
    """Choose the sizes for networks of this shape."""
    weights = units * (inputs + 1)
    per_lane = 8 * (6 * weights**2 + 8 * units * (units + teacher_units) * inputs + 60 * weights)
    if platform == "cpu":
        lanes = _CPU_LANES if weights <= _MOST_WEIGHTS_IN_LANES else 1
        blocks = 64 if weights <= 12 else 16
    else:
        lanes = min(2**16, 2 ** max(0, (_GPU_WORKSPACE // per_lane).bit_length() - 1))
        blocks = 8
    blocks = int(os.environ.get("BLOCKS", blocks))
    workspace = lanes * (per_lane + blocks * 8 * 8 * (3 * weights + 20))
    return Plan(platform == "cpu", lanes, lanes * blocks, int(os.environ.get("SPR", 4 if weights <= 12 else 1)), workspace)


def default_device() -> Any:
    """The device that JAX would put a new array on: a GPU if it has one."""
    return jax.device_put(0).device


def worker_count(plan: Plan) -> int:
    """One thread for each core, or two for a GPU so that it has work while the host sorts."""
    if not plan.on_cpu:
        return 2
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
