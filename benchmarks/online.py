"""Time `sgd` beside a plain optax loop and a plain Numba loop, and print a Markdown table.

`python benchmarks/online.py [NAME ...]` runs the named workloads, or all of them. The JAX entrants
use a GPU if there is one. Times are per step of one run, on all cores.
"""

import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsing as js
from jaxsing.landscape.hardware import find_hardware

try:
    import numba
except ImportError:
    numba = None

NOISE = 0.05
_ROUNDS = 5
_SECONDS = 0.5  # A peer takes as many steps as last about this long, and one pass at least.
_OUR_SECONDS = 4.0  # `sgd` runs the whole workload, unless that would take longer than this.
_CHECK_STEPS = 2000

Learn = Callable[[int], Any]  # From a number of steps to the final weights, as (inner, outer).


class Workload(NamedTuple):
    """Runs from one start, each with its own samples."""

    title: str
    start: js.MLP
    teacher: js.MLP
    runs: int
    steps: int
    rate: float
    size: int | None  # Of the fixed set, or None for fresh samples.
    batch: int = 1


def workloads() -> dict[str, Workload]:
    """The paper's two experiments, variants of the online one, and a wider network."""
    paper = js.guo.table_1_start(), js.guo.teacher()
    wide = (js.random_starts(1, k, 12, seed=k, distribution="normal", scale=0.3)[0] for k in (6, 5))
    return {
        "fixed": Workload("256 runs, 15,000 samples", *paper, 256, 3_000_000, 0.05, 15_000),
        "fresh": Workload("256 runs, fresh samples", *paper, 256, 1_000_000, 0.05, None),
        "wide": Workload("256 runs, fresh, 6 units on 12 inputs", *wide, 256, 200_000, 0.05, None),
        "alone": Workload("One run, 15,000 samples", *paper, 1, 3_000_000, 0.05, 15_000),
        "batch": Workload("200 runs, batches of all 200 samples", *paper, 200, 8000, 1.0, 200, 200),
    }


def ours(work: Workload) -> Learn:
    """The public call, which also draws the sets and makes its 200 records."""

    def learn(steps: int) -> Any:
        final = js.sgd(
            work.start,
            work.teacher,
            steps=steps,
            rate=work.rate,
            data=work.size,
            batch_size=work.batch,
            noise=NOISE,
            seed=range(work.runs),
        ).final
        return final.inner, final.outer

    return learn


def optax_loop(work: Workload, sets: Any, parts: int) -> Learn:
    """`vmap` of a loop with autodiff, with the runs shared among `parts` threads."""
    optimizer = optax.sgd(work.rate)

    def network(weights: Any, x: Any) -> Any:
        return jax.scipy.special.erf(x @ weights[0].T / math.sqrt(2)) @ weights[1]

    def error(weights: Any, x: Any, y: Any) -> Any:
        return jnp.mean((network(weights, x) - y) ** 2) / 2

    def run(data: Any, steps: Any) -> Any:
        def step(index: Any, carry: Any) -> Any:
            if work.size is None:
                shape = (work.batch, work.start.inputs + 1)
                numbers = jax.random.normal(jax.random.fold_in(data, index), shape)
                x = numbers[:, :-1]
                y = network((work.teacher.inner, work.teacher.outer), x) + NOISE * numbers[:, -1]
            else:
                x, y = (array[index % len(array)] for array in data)
            updates, state = optimizer.update(jax.grad(error)(carry[0], x, y), carry[1])
            return optax.apply_updates(carry[0], updates), state

        weights = (work.start.inner, work.start.outer)
        return jax.lax.fori_loop(0, steps, step, (weights, optimizer.init(weights)))[0]

    groups = np.array_split(np.arange(work.runs), parts)
    if work.size is None:
        axis, data = 0, [jax.vmap(jax.random.key)(group) for group in groups]
    else:  # The samples of one step lie side by side.
        axis, data = 1, [[jnp.asarray(a[group].swapaxes(0, 1)) for a in sets] for group in groups]
    # A GPU runs a loop faster if it knows its length.
    static = () if find_hardware().on_cpu else (1,)
    compiled = jax.jit(lambda d, n: jax.vmap(run, (axis, None))(d, n), static_argnums=static)

    def learn(steps: int) -> Any:
        with ThreadPoolExecutor(parts) as pool:
            finals = list(pool.map(lambda part: jax.device_get(compiled(part, steps)), data))
        return [np.concatenate(layer) for layer in zip(*finals, strict=True)]

    return learn


def numba_loop(work: Workload, sets: Any) -> Learn:
    """A loop with the gradient by hand, fast math, and every size known to the compiler."""
    (k, n), m, fresh = work.start.inner.shape, work.teacher.units, work.size is None
    runs, batch, rate = work.runs, work.batch, work.rate / work.batch
    start_inner, start_outer, t, v = map(np.array, jax.tree.leaves((work.start, work.teacher)))
    scale, slope = math.sqrt(0.5), math.sqrt(2 / math.pi)

    @numba.njit(fastmath=True, error_model="numpy")
    def run(generator: Any, xs: Any, ys: Any, steps: int) -> Any:
        inner, outer = start_inner.copy(), start_outer.copy()
        inner_sum, outer_sum = np.zeros((k, n)), np.zeros(k)
        x, drive, value, row = np.empty(n), np.empty(k), np.empty(k), 0
        for _ in range(steps):
            for sample in range(batch):
                for j in range(n):
                    x[j] = generator.standard_normal() if fresh else xs[row, sample, j]
                residual = -NOISE * generator.standard_normal() if fresh else -ys[row, sample]
                for i in range(m if fresh else 0):
                    a = 0.0
                    for j in range(n):
                        a += t[i, j] * x[j]
                    residual -= v[i] * math.erf(scale * a)
                for i in range(k):
                    a = 0.0
                    for j in range(n):
                        a += inner[i, j] * x[j]
                    drive[i], value[i] = a, math.erf(scale * a)
                    residual += outer[i] * value[i]
                # Online learning needs no sums.
                into_inner, into_outer = (inner, outer) if batch == 1 else (inner_sum, outer_sum)
                for i in range(k):
                    back = rate * residual * outer[i] * slope * math.exp(-0.5 * drive[i] ** 2)
                    for j in range(n):
                        into_inner[i, j] -= back * x[j]
                    into_outer[i] -= rate * residual * value[i]
            if batch > 1:
                inner += inner_sum
                outer += outer_sum
                inner_sum[:], outer_sum[:] = 0, 0
            row = row + 1 if row + 1 < len(ys) else 0
        return inner, outer

    @numba.njit(parallel=True)
    def run_all(generators: Any, xs: Any, ys: Any, steps: int) -> Any:
        inner, outer = np.empty((runs, k, n)), np.empty((runs, k))
        for r in numba.prange(runs):
            inner[r], outer[r] = run(generators[np.int64(r)], xs[r], ys[r], steps)
        return inner, outer

    generators = numba.typed.List(np.random.default_rng(0).spawn(runs))
    xs, ys = sets or (np.zeros((runs, 1, 1, 1)), np.zeros((runs, 1, 1)))
    return lambda steps: run_all(generators, xs, ys, steps)


def race(work: Workload) -> list[str]:
    """Rows of the table. The entrants are timed in turns, so they share the machine's moods."""
    sets = None
    if work.size is not None:  # The peers are handed the sets that `sgd` draws for itself.
        drawn = [js.samples(work.teacher, work.size, noise=NOISE, seed=s) for s in range(work.runs)]
        stacks = (np.stack(part) for part in zip(*drawn, strict=True))
        sets = [a.reshape(work.runs, -1, work.batch, *a.shape[2:]) for a in stacks]
    hardware = find_hardware()
    splits = {1, min(hardware.workers, work.runs)} if hardware.on_cpu else {1}
    field = [("jaxsing", ours(work))]
    field += [("optax under `vmap`", optax_loop(work, sets, parts)) for parts in splits]
    field += [("Numba", numba_loop(work, sets))] if numba else []

    check = _CHECK_STEPS // math.isqrt(work.batch)
    entries = []
    for name, learn in field:
        cold, _ = _timed(learn, check)
        warm, final = _timed(learn, check)
        wanted = max(int(check * _SECONDS / warm), (work.size or 1) // work.batch)
        if name == "jaxsing":
            wanted = int(wanted * _OUR_SECONDS / _timed(learn, wanted)[0])
        steps = min(wanted, work.steps)
        entries.append((name, learn, steps, max(cold - warm, 0), final))
    for _, learn, steps, *_ in entries[1:]:
        learn(steps)  # On a GPU the optax loop compiles for each length.
    rounds = [[_timed(learn, n)[0] / n for _, learn, n, *_ in entries] for _ in range(_ROUNDS)]
    times = np.median(rounds, axis=0) / work.runs * 1e9

    rows = {}
    for index in np.argsort(-times):  # Of an entrant's variants, the fastest is written last.
        name, _, _, compiling, final = entries[index]
        lead = f"{times[index] / times[0]:.1f}×" if index else ""
        agreement = _agreement(work, entries[0][-1], final) if index else ""
        rows[name] = f"{name} | {times[index]:,.2f} | {lead} | {compiling:.1f} | {agreement} |"
    return [f"| {work.title if name == 'jaxsing' else ''} | {rows[name]}" for name in dict(field)]


def _agreement(work: Workload, expected: Any, found: Any) -> str:
    """Weights must be equal on the same samples, and their means must be on different ones."""
    a, b = (np.asarray(js.flatten(js.MLP(*final))) for final in (expected, found))
    if work.size is not None:
        gap, limit, unit = np.abs(a - b).max(), 1e-10, "in any weight"
    else:
        error = np.sqrt((a.var(0) + b.var(0)) / work.runs)
        gap, limit, unit = np.abs((a - b).mean(0) / error).max(), 4.5, "standard errors"
    if not gap < limit:
        raise AssertionError(f"{work.title}: a peer differs from jaxsing by {gap:.2g} {unit}")
    return f"{gap:.2g} {unit}"


def _timed(learn: Learn, steps: int) -> tuple[float, Any]:
    start = time.perf_counter()
    final = learn(steps)
    return time.perf_counter() - start, final


if __name__ == "__main__":
    print(f"JAX {jax.__version__} on {find_hardware().device.device_kind}\n")
    print("| Workload | Entrant | ns a step | Our lead | Compilation, s | Largest difference |")
    print("|---|---|--:|--:|--:|---|")
    for chosen in sys.argv[1:] or workloads():
        print("\n".join(race(workloads()[chosen])), flush=True)
