"""Time one warm `flow` to t = 1e7 beside SciPy's LSODA, and print a Markdown table.

Each entrant gives the weights at the same 400 times, at the loosest tolerance that has them all
within `ACCURACY` of a run at tolerance 1e-13.
"""

import math
from collections.abc import Callable

import numba
import numpy as np
import scipy.integrate
from fields import make_system
from race import timed

import jaxsing as js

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


if __name__ == "__main__":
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
