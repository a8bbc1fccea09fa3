"""Options of XLA that shorten the wait for a first call."""

from typing import Any

import jax


def quick_options(device: Any) -> dict[str, Any]:
    """For a program of many small operations. Only an outermost `jit` takes them."""
    if device.platform != "cpu" or jax.__version_info__ >= (0, 11):
        return {}
    # XLA's older code generator, which later versions lack, takes a third of the time, and its code
    # is as fast. Sharing so little work between threads would cost more than it saved.
    return {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}
