"""What a sweep costs besides its steps: the search for fates, cores, memory and compilation.

`python benchmarks/costs.py NAME ARGUMENT` runs one probe in a process of its own.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

import psutil

_ROUNDS = 3


def fates() -> list[str]:
    """Workload D: the default map to its fates, against the same map to t = 1e8."""
    import numpy as np
    from race import timed
    from workloads import default_map

    import jaxsing as js

    starts, teacher = default_map(), js.guo.teacher()
    reference = js.sweep(starts, teacher, tol=1e-9)
    runs = [[timed(js.sweep, starts, teacher, end) for end in (None, 1e8)] for _ in range(_ROUNDS)]
    to_fate, to_end = np.median([[seconds for seconds, _ in pair] for pair in runs], axis=0)
    basins = runs[0][0][1]
    return [
        f"D: {to_fate:.2f} s to the fates, {to_end:.2f} s to 1e8, ratio {to_fate / to_end:.2f}",
        f"D: outcomes equal on {(basins.outcome == reference.outcome).mean():.4%} of pixels, "
        f"attractors on {(basins.attractor == reference.attractor).mean():.4%}",
    ]


def cores() -> list[str]:
    """Workload A on two cores against one, in turns."""
    import numpy as np
    from entrants import CORES, pinned_process

    processes = [pinned_process(tuple(CORES[:count])) for count in (1, 2)]
    rounds = [[p.submit(_seconds_for_a).result() for p in processes] for _ in range(1 + 5)]
    one, two = np.median(rounds[1:], axis=0)
    return [f"Two cores against one on A: {one / two:.2f}×"]


def memory() -> list[str]:
    """The peak beyond the inputs and the results."""
    return [
        f"Memory beyond inputs and results at {count:,} starts: {_probe('memory', count):.0f} MB"
        for count in (100_000, 2_000_000)
    ]


def cold() -> list[str]:
    """The first `jaxsing sweep`, and the first compilation at each width."""
    parts = _probe("command", 0)
    split = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in parts.items())
    widths = ", ".join(f"{k}: {_probe('compile', k):.1f} s" for k in (2, 4, 8, 16, 32))
    return [
        f"Cold `jaxsing sweep`: {sum(parts.values()):.1f} s ({split})",
        f"Compilation for k units on k inputs: {widths}",
    ]


def _seconds_for_a() -> float:
    from race import timed
    from workloads import make_workload

    import jaxsing as js

    workload = make_workload("A", 0)
    return timed(js.sweep, workload.starts, workload.teacher, workload.t_end)[0]


def _probe(name: str, argument: int) -> Any:
    command = [sys.executable, __file__, name, str(argument)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def _probe_memory(count: int) -> float:
    import jaxsing as js
    from jaxsing.basins.result import PER_START

    teacher, starts = js.guo.teacher(), js.random_starts(count, 2, 2)
    js.sweep(starts[:2], teacher)
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    basins = js.sweep(starts, teacher)
    done.set()
    arrays = [basins.final.inner, basins.final.outer, *(getattr(basins, n) for n in PER_START)]
    peak = max(*samples, process.memory_info().rss)
    return (peak - samples[0] - sum(array.nbytes for array in arrays)) / 1e6


def _probe_compile(size: int) -> float:
    import jaxsing as js

    network, sweep = js.random_starts(1, size, size)[0], js.sweep
    start = time.perf_counter()
    sweep(network, network, 0)
    return time.perf_counter() - start


def _probe_command(_: int) -> dict[str, float]:
    marks = [time.perf_counter()]
    import jaxsing as js
    import jaxsing.cli.basins
    import jaxsing.plot.basins
    from jaxsing.cli import app

    sweep = js.sweep
    marks.append(time.perf_counter())

    def marked(*args: Any, **options: Any) -> Any:
        sweep(js.guo.teacher(), js.guo.teacher(), 0)
        marks.append(time.perf_counter())
        basins = sweep(*args, **options)
        marks.append(time.perf_counter())
        return basins

    js.sweep = marked
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        app.app(["sweep", "--output", os.path.join(folder, "map")], standalone_mode=False)
        marks.append(time.perf_counter())
    names = ["import", "compilation", "work", "picture and store"]
    return {name: end - start for name, start, end in zip(names, marks, marks[1:], strict=False)}


if __name__ == "__main__":
    print(json.dumps(globals()[f"_probe_{sys.argv[1]}"](int(sys.argv[2]))))
