"""A line that shows a long fit at work."""

import threading
import time
from collections.abc import Callable
from typing import Any

_QUIET_SECONDS = 2.0


class Progress:
    """Counts iterations for the user's callback, or shows them on a terminal or in a notebook."""

    def __init__(self, wanted: Callable[[int, float], Any] | bool | None) -> None:
        if not (wanted is None or isinstance(wanted, bool) or callable(wanted)):
            raise TypeError(f"progress must be a function, False or None, got {wanted!r:.80}")
        self._wanted, self._iterations, self._lock = wanted, 0, threading.Lock()
        self._line: Any = None
        self._began, self._cancelled = time.monotonic(), False

    def __call__(self, iterations: int, error: float) -> None:
        """Note some more iterations, and the least error of the run that made them."""
        if self._cancelled:
            raise KeyboardInterrupt
        with self._lock:
            self._iterations += iterations
            if callable(self._wanted):
                self._wanted(self._iterations, error)
            elif self._wanted is not False and time.monotonic() - self._began > _QUIET_SECONDS:
                self._show(f"Fitting: {self._iterations:,} iterations, error {error:.6g}")

    def cancel(self) -> None:
        """Stop the fits in other threads, which Ctrl-C does not reach."""
        self._cancelled = True

    def close(self) -> None:
        """Take the line away."""
        if self._line is not None:
            self._line.stop()

    def _show(self, text: str) -> None:
        if self._line is None:
            from rich.console import Console  # Not above, because most fits are too quick for it.

            self._line = Console(stderr=True).status(text)
            self._line.start()
        self._line.update(text)
