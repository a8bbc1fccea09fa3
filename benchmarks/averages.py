"""Time the Gaussian averages of each activation, on one core's block of lanes."""

import functools
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsing.landscape.hardware import CPU_LANES, find_hardware
from jaxsing.landscape.task import Task
from jaxsing.network.activations import name_of
from jaxsing.network.form import Form

FORMS = [Form(name, biased) for biased in (False, True) for name in ("erf", "relu", "gelu", "tanh")]
FORMS.append(Form(jax.nn.silu))


def repeated(method: str, surface: Any, students: Any, count: int) -> Any:
    """Each turn depends on the last, so that the compiler can skip none."""
    evaluate = getattr(surface, method)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(evaluate, students))
    return jax.lax.fori_loop(0, count, lambda _, last: evaluate(students + 1e-9 * last[1]), zeros)


def microseconds(form: Form, method: str) -> float:
    """For one student."""
    hardware, generator = find_hardware(), np.random.default_rng(0)
    teacher, students = (generator.uniform(-1, 1, (*form.shape(2, 2), n)) for n in (1, CPU_LANES))
    surface = jax.jit(Task(form, form).surface)(teacher)
    kernel = hardware.kernel(functools.partial(repeated, method))
    run = jax.jit(kernel, compiler_options=hardware.compiler_options())
    run(surface, students, 0)
    count = 1
    while True:
        start = time.perf_counter()
        jax.block_until_ready(run(surface, students, count))
        if (seconds := time.perf_counter() - start) > 0.05:
            return seconds / count / CPU_LANES * 1e6
        count *= 4


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print("| Activation | Inner biases | Loss and gradient | With the Hessian |\n|---|---|---|---|")
    for form in FORMS:
        times = " | ".join(f"{microseconds(form, method):.3g}" for method in ("slope", "expand"))
        print(f"| {name_of(form.activation)} | {'yes' if form.inner_bias else 'no'} | {times} |")
