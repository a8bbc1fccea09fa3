"""Compiled code cannot be interrupted, so a long loop runs in stretches that the clock sizes."""

import contextlib
import time
from collections.abc import Iterator

_STRETCH_SECONDS = 0.3  # Ctrl-C waits about this long.
_MOST_GROWTH = 64  # A very short stretch says little about the speed.


class Pace:
    """The number of steps in each stretch of one loop."""

    def __init__(self, first: int, *, fewest: int = 1, most: int = 2**62) -> None:
        self._wanted, self._fewest, self._most = first, fewest, most

    @contextlib.contextmanager
    def stretch(self) -> Iterator[int]:
        """The steps to take now. Wait for their result inside, so that they are timed."""
        steps, began = min(max(self._wanted, self._fewest), self._most), time.perf_counter()
        yield steps
        growth = _STRETCH_SECONDS / (time.perf_counter() - began + 1e-9)
        self._wanted = int(steps * min(growth, _MOST_GROWTH))
