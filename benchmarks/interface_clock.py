"""Clocks and a record of JAX's compilations, for `interfaces.py`.

`python interface_clock.py REPORT ARGUMENTS...` runs `jaxsing ARGUMENTS...` and keeps that record.
"""

import contextlib
import json
import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

Clock = Callable[[], float]

_STAGES = "/jax/core/compile/"  # Tracing, lowering and XLA's own work.
_BY_XLA, _FROM_DISK = _STAGES + "backend_compile_duration", "/jax/compilation_cache/cache_hits"
_NOISE = 2  # Growth counts as too fast beyond this many times the need,
_BRIEF = 0.05  # and only in a call of more seconds than this.


class Timing(NamedTuple):
    """The seconds of one call, and the programs that it compiled."""

    seconds: float
    compiled: int

    def __str__(self) -> str:
        return duration(self.seconds) + (f" ({self.compiled})" if self.compiled else "")


class Compilations:
    """What JAX compiles, in any thread."""

    def __init__(self) -> None:
        self.count = 0
        self._spans: list[tuple[float, float]] = []

    @contextlib.contextmanager
    def listening(self) -> Iterator["Compilations"]:
        """Record until the block ends. A program that is read from the disk does not count."""
        from jax import monitoring

        def on_span(event: str, start: float, end: float, **_: Any) -> None:
            self.count += event == _BY_XLA
            if event.startswith(_STAGES):
                self._spans.append((start, end))

        def on_event(event: str, **_: Any) -> None:
            self.count -= event == _FROM_DISK

        monitoring.register_event_time_span_listener(on_span)
        monitoring.register_event_listener(on_event)
        try:
            yield self
        finally:
            monitoring.unregister_event_time_span_listener(on_span)
            monitoring.unregister_event_listener(on_event)

    @property
    def wall_seconds(self) -> float:
        """For how long any thread was tracing, lowering or compiling."""
        total = reached = 0.0
        for start, end in sorted(self._spans):
            total, reached = total + max(0, end - max(start, reached)), max(reached, end)
        return total


def cpu_time() -> float:
    """The seconds of all this process's threads, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def duration(seconds: float) -> str:
    """Three digits, in s or ms."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def grows_too_fast(small: Timing, large: Timing, need: float) -> bool:
    """Whether the large call is slower than its job and the noise can explain."""
    return large.seconds > max(_BRIEF, _NOISE * need * small.seconds)


def print_header(*names: str) -> None:
    """Begin a Markdown table whose first column is names, and whose last is the missed targets."""
    print_row(*names, missed=["Missed"], before="\n")
    print("|---|" + "--:|" * (len(names) - 1) + "---|", flush=True)


def print_row(*cells: Any, missed: list[str], before: str = "") -> None:
    """One row of that table."""
    print(f"{before}| {' | '.join([*map(str, cells), ', '.join(missed)])} |", flush=True)


def _run_jaxsing(report: Path) -> None:
    from jaxsing.cli.app import main
    from jaxsing.cli.cache import use_compilation_cache

    use_compilation_cache()  # The command would, but not once the listener has loaded JAX.
    start, record = time.perf_counter(), Compilations()
    try:
        with record.listening():
            main()
    finally:
        share = record.wall_seconds / (time.perf_counter() - start)
        report.write_text(json.dumps([record.count, share]))


if __name__ == "__main__":
    _run_jaxsing(Path(sys.argv.pop(1)))
