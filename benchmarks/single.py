"""Time one warm `flow` to t = 1e7 beside SciPy's LSODA, and print a Markdown table.

Each entrant gives the weights at the same 400 times, at the loosest tolerance that has them all
within `ACCURACY` of a run at tolerance 1e-13.

Two more tables give the cost of many inputs, and that of a reverse gradient. Name any of `peers`,
`inputs` and `gradients` to make only those tables.
"""

import functools
import math
import sys
from collections.abc import Callable

import jax
import numba
import numpy as np
import scipy.integrate
from fields import make_system
from race import timed

import jaxsing as js
from jaxsing.dynamics.wide import narrow

T_END, ACCURACY = 1e7, 1e-6
_TOLERANCES = [float(f"{m}e-{e}") for e in range(5, 14) for m in (5, 2, 1)]
_ROUNDS = 15


@numba.njit(fastmath=True)
def compiled_field(vector: np.ndarray, time: float, teacher: np.ndarray) -> np.ndarray:
    """The paper's eqs. (15) and (16) in loops, for an LSODA that does not wait on NumPy."""
    n = teacher.shape[1] - 1
    k, units = len(vector) // (n + 1), np.vstack((vector.reshape(-1, n + 1), teacher))
    norms, velocity = np.ones(len(units)), np.zeros((k, n + 1))
    for i in range(len(units)):
        for a in range(n):
            norms[i] += units[i, a] ** 2
    for i in range(k):
        for j in range(len(units)):
            overlap, signed = 0.0, units[j, n] * (-2 if j < k else 2) / math.pi
            for a in range(n):
                overlap += units[i, a] * units[j, a]
            weight = units[i, n] * signed / math.sqrt(norms[i] * norms[j] - overlap**2)
            for a in range(n):
                velocity[i, a] += weight * (units[j, a] - overlap / norms[i] * units[i, a])
            velocity[i, n] += signed * math.asin(overlap / math.sqrt(norms[i] * norms[j]))
    return velocity.ravel()


def race(start: js.MLP, teacher: js.MLP) -> list[float]:
    """The median seconds for jaxsing, for LSODA on NumPy and for LSODA on Numba, timed in turns."""
    reference = js.flow(start, teacher, T_END, tol=1e-13)
    times, truth = np.asarray(reference.t), np.asarray(js.flatten(reference.students))
    field = make_system("gradient", teacher, np).field
    teacher_rows = np.array(js.flatten(teacher)).reshape(teacher.units, -1)

    def ours(tol: float) -> js.Run:
        run = js.flow(start, teacher, T_END, tol=tol)
        run.loss.block_until_ready()
        return run

    def lsoda(function: Callable, *args: np.ndarray) -> Callable[[float], np.ndarray]:
        return lambda tol: scipy.integrate.odeint(
            function, truth[0], times, args, rtol=tol, atol=tol, mxstep=10**6
        )

    def is_accurate(result: js.Run | np.ndarray) -> bool:
        path = js.flatten(result.students) if isinstance(result, js.Run) else result
        return np.abs(path - truth).max() <= ACCURACY

    entrants = [ours, lsoda(lambda y, t: field(y)), lsoda(compiled_field, teacher_rows)]
    tuned = [(run, next(tol for tol in _TOLERANCES if is_accurate(run(tol)))) for run in entrants]
    return list(np.median([[timed(*entry)[0] for entry in tuned] for _ in range(_ROUNDS)], axis=0))


def in_turns(*calls: Callable[[], object]) -> np.ndarray:
    """The median milliseconds of each call. It runs twice in a row, and the second time counts."""

    def warm(call: Callable[[], object]) -> float:
        jax.block_until_ready(call())
        return timed(lambda: jax.block_until_ready(call()))[0]

    return 1e3 * np.median([[warm(call) for call in calls] for _ in range(_ROUNDS)], axis=0)


def input_costs(inputs: int) -> str:
    """A flow of 4 units. All numbers of inputs get the same overlaps, and so the same flow."""
    networks = js.random_starts(2, 4, 8, seed=1)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(inputs, 8)))[0].T
    start, teacher = (
        js.MLP(np.asarray(networks.inner[i]) @ turn, networks.outer[i]) for i in (0, 1)
    )
    run = js.flow(start, teacher, T_END)
    small = narrow(run.task, start, teacher, traced=False)[:2]
    times = in_turns(
        lambda: js.flow(*small, T_END),
        lambda: narrow(run.task, start, teacher, traced=False),
        lambda: js.flow(start, teacher, T_END),
        lambda: run.final,
    )
    return f"| {inputs:,} | {run.steps} | " + " | ".join(f"{ms:.2f}" for ms in times) + " |"


def gradient_costs(start: js.MLP, teacher: js.MLP, t_end: float, read: Callable) -> str:
    """A value and its gradient in the start and the teacher, beside a plain and a jitted flow."""

    def flow(start: js.MLP, teacher: js.MLP) -> js.Run:
        return js.flow(start, teacher, t_end, target_loss=2e-4)

    slope = jax.jit(jax.value_and_grad(lambda *pair: read(flow(*pair)), (0, 1)))
    calls = [functools.partial(call, start, teacher) for call in (flow, jax.jit(flow), slope)]
    plain, jitted, own = in_turns(*calls)
    return f"{own:.2f} | {plain:.2f} ({own / plain:.1f}×) | {jitted:.2f} ({own / jitted:.1f}×) |"


def inputs() -> None:
    """Print the cost of a flow against the number of inputs."""
    print("| Inputs | Steps | Flow alone, ms | Projecting, ms | Whole call, ms | `final`, ms |")
    print("|--:|--:|--:|--:|--:|--:|", *map(input_costs, (8, 1000, 100_000)), sep="\n")


def gradients() -> None:
    """Print the cost of reverse gradients."""
    paper, random = (js.guo.table_1_start(), js.guo.teacher()), js.random_starts(2, 4, 4, seed=1)
    cases = {
        "Table 1, `final` at t = 6000": (*paper, 6000.0, lambda run: run.final.outer[0]),
        "Table 1, `hitting_time`": (*paper, T_END, lambda run: run.hitting_time),
        "4 units on 4 inputs, `final` at t = 6000": (
            random[0],
            random[1],
            6000.0,
            lambda run: run.final.outer[0],
        ),
    }
    print("| Gradient | ms | Plain flow, ms | Jitted flow, ms |\n|---|--:|--:|--:|")
    for name, case in cases.items():
        print(f"| {name} | {gradient_costs(*case)}", flush=True)


def peers() -> None:
    """Print the race with LSODA."""
    cases = {
        "Table 1": (js.guo.table_1_start(), js.guo.teacher()),
        "Table 2": (js.guo.table_2_start(), js.guo.teacher()),
    }
    for size in (4, 8):
        networks = js.random_starts(2, size, size, seed=1)
        cases[f"Random, {size} units on {size} inputs"] = (networks[0], networks[1])
    print("| Run | jaxsing, ms | LSODA on NumPy, ms | LSODA on Numba, ms |\n|---|--:|--:|--:|")
    for name, case in cases.items():
        own, *others = race(*case)
        cells = [f"{1e3 * seconds:.1f} ({seconds / own:.1f}×)" for seconds in others]
        print(f"| {name} | {1e3 * own:.2f} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (peers, inputs, gradients)}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()
