"""The device that work in lanes runs on, and how to compile for it."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax

from jaxsing.landscape.lanes import for_gpu, single_kernel
from jaxsing.network.compiling import quick_options

T = TypeVar("T")

CPU_LANES = 64  # With fewer the compiler stops vectorising, and more leave the cache.


class Hardware(NamedTuple):
    """A device, and whether work is laid out on it as for a CPU."""

    device: Any
    on_cpu: bool

    def kernel(self, function: Callable[..., T]) -> Callable[..., T]:
        """Compile the work on one block in the way that suits the device."""
        return single_kernel(function) if self.on_cpu else for_gpu(function)

    @contextlib.contextmanager
    def context(self) -> Iterator[None]:
        """The settings of JAX that a new thread does not inherit."""
        with jax.enable_x64(True), jax.default_device(self.device):
            yield

    def compiler_options(self, effort: int = 3) -> dict[str, Any]:
        """XLA's options for a program that uses `kernel`. Only an outermost `jit` takes them.

        An `effort` of 0 compiles three times as fast as one of 3, to code that is not vectorised.
        """
        options = {
            "xla_backend_optimization_level": effort,
            "xla_cpu_prefer_vector_width": 512,
            # A single kernel cannot hold calls to libraries.
            "xla_cpu_experimental_ynn_fusion_type": "",
            # This pass would hoist the work out of `skip_unless`, so that it was never skipped.
            "xla_disable_hlo_passes": "while-loop-invariant-code-motion",
        }
        return options | quick_options(self.device) if self.device.platform == "cpu" else {}

    @property
    def workers(self) -> int:
        """One thread for each core, or a few for a GPU, to keep it busy while the host sorts."""
        if not self.on_cpu:
            return 4
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def find_hardware() -> Hardware:
    """JAX's default device: a GPU if it has one."""
    with jax.ensure_compile_time_eval():
        device = jax.device_put(0).device
    return Hardware(device, _is_cpu(device))


def all_hardware() -> list[Hardware]:
    """Every local device of the default kind, or the one that `jax.default_device` has chosen."""
    default = find_hardware()
    if jax.default_device.value is not None:
        return [default]
    return [default._replace(device=device) for device in jax.local_devices()]


@functools.cache
def host() -> Hardware | None:
    """The CPU, unless JAX was told not to use it."""
    try:
        return Hardware(jax.local_devices(backend="cpu")[0], True)
    except RuntimeError:
        return None


def _is_cpu(device: Any) -> bool:
    return device.platform == "cpu"
