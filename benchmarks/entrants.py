"""jaxsing and its peers behind one interface, each on all the cores."""

import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from peers import ON_CPU, Solve, installed_peers
from workloads import Workload, make_workload

import jaxsing as js

CORES = sorted(os.sched_getaffinity(0))


def ours(workload: Workload) -> Solve:
    """The public `sweep`, diagnosis included."""

    def solve(starts: np.ndarray, tol: float) -> np.ndarray:
        rows = starts.reshape(len(starts), workload.starts.units, -1)
        students = js.MLP(rows[..., :-1], rows[..., -1])
        basins = js.sweep(students, workload.teacher, workload.t_end, rule=workload.rule, tol=tol)
        final = np.concatenate([basins.final.inner, basins.final.outer[..., None]], axis=-1)
        final[basins.t != workload.t_end] = np.nan
        return final.reshape(starts.shape)

    return solve


def peer(name: str, workload: str, seed: int, batch: int) -> Solve:
    """A peer in one process for each core, with an equal share of the starts.

    That is faster for the JAX peers than threads are, and their batched LAPACK calls can
    deadlock when threads share XLA's pool. On a GPU they run in this process.
    """
    if not ON_CPU and installed_peers()[name].package in ("diffrax", "tinydiffeq"):
        return _prepared(name, workload, seed, batch)

    def solve(starts: np.ndarray, tol: float) -> np.ndarray:
        shares = [
            pinned_process((core,)).submit(_solve, (name, workload, seed, batch), share, tol)
            for core, share in zip(CORES, np.array_split(starts, len(CORES)), strict=True)
        ]
        return np.concatenate([share.result() for share in shares])

    return solve


@functools.cache
def pinned_process(cores: tuple[int, ...]) -> ProcessPoolExecutor:
    """A process that has seen only these cores since it began, so its libraries size to them."""
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    os.sched_setaffinity(0, cores)
    try:
        process.submit(int).result()
    finally:
        os.sched_setaffinity(0, CORES)
    return process


@functools.cache
def _prepared(name: str, workload: str, seed: int, batch: int) -> Solve:
    return installed_peers()[name].prepare(make_workload(workload, seed), batch)


def _solve(key: tuple[str, str, int, int], starts: np.ndarray, tol: float) -> np.ndarray:
    return _prepared(*key)(starts, tol)
