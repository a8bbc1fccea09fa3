"""Time jaxsing and its peers on one workload, each at the loosest tolerance that is accurate."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import entrants
import numpy as np
from peers import ON_CPU, Solve, installed_peers
from workloads import REFERENCE_TOL, Workload, make_workload

import jaxsing as js

_TOLERANCES = [float(f"{m}e-{e}") for e in range(3, 11) for m in (5, 2, 1)]
_SECONDS_PER_RUN = 1.0  # A slow peer gets as many starts as take about this long.
_GIVE_UP_AFTER = 12.0  # Seconds for one run of the fewest starts.
_ROUNDS = 5


class Trial(NamedTuple):
    """One point of work against precision."""

    tol: float
    per_second: float
    median_error: float
    tail_error: float
    accurate: bool


class Entry(NamedTuple):
    """An entrant's trials. The last is the one that counts, if it is accurate."""

    trials: list[Trial]
    batch: int | None
    count: int
    compile_seconds: float
    per_second: float | None = None  # The median over the final rounds.


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def race(name: str, seed: int, peers: list[str]) -> dict[str, Entry]:
    """Tune every entrant, and then time them in turns so that they share the machine's moods."""
    workload = make_workload(name, seed)
    starts, ours = np.asarray(js.flatten(workload.starts)), entrants.ours(workload)
    compile_seconds = timed(ours, starts[:1], 1e-2)[0]
    reference = ours(starts, REFERENCE_TOL)
    trials = _tighten(ours, 1e-4, workload, starts, reference)
    field = {"jaxsing": (ours, Entry(trials, None, len(starts), compile_seconds))}
    plain = (workload.rule, workload.teacher.activation) == ("gradient", "erf")
    for peer_name in peers:
        peer = installed_peers()[peer_name]
        if (peer.stiff or workload.t_end <= 1e5) and (peer.any_rule or plain):
            batches = [min(batch, len(starts)) for batch in peer.batches]
            solvers = {batch: entrants.peer(peer_name, name, seed, batch) for batch in batches}
            field[peer_name] = _tune(solvers, peer.loosest_tol, workload, starts, reference)

    rates: dict[str, list[float]] = {entrant: [] for entrant in field}
    for _ in range(_ROUNDS):
        for entrant, (solve, entry) in field.items():
            last = entry.trials[-1]
            slow = entry.count / last.per_second > 3 * _SECONDS_PER_RUN and entrant != "jaxsing"
            if last.accurate and not (slow and rates[entrant]):
                rates[entrant].append(
                    entry.count / timed(solve, starts[: entry.count], last.tol)[0]
                )
    return {
        entrant: entry._replace(per_second=np.median(rates[entrant]) if rates[entrant] else None)
        for entrant, (_, entry) in field.items()
    }


def _tune(
    solvers: dict[int, Solve],
    loosest: float,
    workload: Workload,
    starts: np.ndarray,
    reference: np.ndarray,
) -> tuple[Solve, Entry]:
    """Choose a peer's number of starts, then its tolerance, then its batch size."""
    batch, cores = next(iter(solvers)), len(entrants.CORES)
    unit = cores * max(solvers)  # So that no batch size is left with a part-filled batch.
    fewest = unit * int(np.ceil(256 / (100 - workload.percentile) / unit))
    cold, warm = (timed(solvers[batch], starts[: cores * batch], loosest)[0] for _ in range(2))
    wanted = unit * int(_SECONDS_PER_RUN / warm * cores * batch / unit)
    starts = starts[: max(fewest, wanted)]
    trials = _tighten(solvers[batch], loosest, workload, starts, reference)
    rates = {batch: trials[-1].per_second}
    # Trying every batch size on a peer that is far too slow to matter would take minutes.
    if trials[-1].accurate and len(starts) / rates[batch] < _GIVE_UP_AFTER / 2:
        for other in solvers.keys() - {batch}:
            solvers[other](starts[:cores], trials[-1].tol)
            rates[other] = len(starts) / timed(solvers[other], starts, trials[-1].tol)[0]
    batch = max(rates, key=rates.__getitem__)
    return solvers[batch], Entry(trials, batch, len(starts), max(cold - warm, 0))


def _tighten(
    solve: Solve, loosest: float, workload: Workload, starts: np.ndarray, reference: np.ndarray
) -> list[Trial]:
    trials: list[Trial] = []
    for tol in (tol for tol in _TOLERANCES if tol <= loosest):
        if ON_CPU:
            solve(starts[: len(entrants.CORES)], tol)  # heyoka compiles for each tolerance.
        seconds, finals = timed(solve, starts, tol)
        errors = np.abs(finals - reference[: len(starts)]).max(1)
        accurate = workload.is_met(errors)
        trials.append(Trial(tol, len(starts) / seconds, *workload.summary(errors), accurate))
        if accurate or (seconds > _GIVE_UP_AFTER and (len(starts) < len(reference) or not ON_CPU)):
            break
    return trials
