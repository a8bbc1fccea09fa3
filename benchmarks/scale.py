"""What a store and a cluster cost. `python benchmarks/scale.py COUNT` is the probe of memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from entrants import CORES
from race import timed
from workloads import make_workload

import jaxsing as js

_ROUNDS = 15
_TOL = 5e-6  # The loosest that meets workload A's accuracy.


def store() -> list[str]:
    """Workload A with a new store against none, and the same on many blocks."""

    def stored(starts: js.MLP) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return _seconds(starts, store=folder)

    def line(starts: js.MLP, rounds: int) -> str:
        figures = _compare(lambda: stored(starts), lambda: _seconds(starts), rounds)
        return f"A on {starts.batch_shape[0]:,} starts, with a store against without: {figures}"

    return [line(make_workload("A", 1).starts, _ROUNDS), line(js.random_starts(2**21, 2, 2), 3)]


def dask() -> list[str]:
    """Workload A on two workers of one core each, against two threads on the same cores."""
    from distributed import Client, LocalCluster

    starts = make_workload("A", 1).starts
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    os.sched_setaffinity(0, CORES[:2])
    try:
        with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
            for worker, core in zip(client.nthreads(), CORES, strict=False):
                client.run(os.sched_setaffinity, 0, [core], workers=[worker])
            _seconds(js.random_starts(2**20, 2, 2), executor=client)  # Until both have compiled.
            figures = _compare(
                lambda: _seconds(starts, executor=client), lambda: _seconds(starts), _ROUNDS
            )
    finally:
        os.sched_setaffinity(0, CORES)
    return [f"A on two Dask workers against two threads: {figures}"]


def stored_memory() -> list[str]:
    """The peak of a whole process that makes the starts of A, stores them and counts outcomes."""
    command = [sys.executable, __file__]
    few, many = (float(subprocess.check_output([*command, f"{n}000000"])) for n in (2, 20))
    figures = f"{many:.0f} MB against {few:.0f} MB, {many / few:.2f}×"
    return [f"Peak memory at 20 million stored starts against 2 million: {figures}"]


def _seconds(starts: js.MLP, **options: Any) -> float:
    return timed(js.sweep, starts, js.guo.teacher(), 6000, tol=_TOL, **options)[0]


def _compare(first: Callable[[], float], second: Callable[[], float], rounds: int) -> str:
    """Medians over rounds in turns, after one to warm up."""
    times = np.array([(first(), second()) for _ in range(1 + rounds)])[1:]
    ratio = np.median(times[:, 0] / times[:, 1])
    return "{:.3f} s against {:.3f} s".format(*np.median(times, axis=0)) + f", {ratio:.2f}×"


if __name__ == "__main__":
    _seconds(js.guo.teacher())
    Path("/proc/self/clear_refs").write_text("5")  # Or the compiler's peak would hide any growth.
    with tempfile.TemporaryDirectory() as scratch:
        many_starts = js.random_starts(int(sys.argv[1]), 2, 2)
        js.sweep(many_starts, js.guo.teacher(), 6000, tol=_TOL, store=scratch).counts()
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(int(kibibytes) * 1024 / 1e6)
