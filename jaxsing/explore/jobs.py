"""Work in the background, where only the newest request counts."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# A cancelled sweep first finishes its batch, which takes seconds for a nearly singular teacher.
MOST_THREADS = 3


class Job(Generic[T]):
    """Steps that give better and better results. Each job keeps its own, so none can go stale.

    `steps` takes a function to call now and then, which raises once the job is cancelled.
    """

    def __init__(self, steps: Callable[[Callable[..., None]], Iterator[T]]) -> None:
        self._steps, self.is_cancelled = steps, False
        self.result: T | None = None
        self.error: Exception | None = None
        self.ended = threading.Event()

    def run(self, report: Callable[[], Any]) -> None:
        """Take the steps, and `report` after each and at the end."""
        try:
            self._check()
            for result in self._steps(self._check):
                self.result = result
                report()
                self._check()
        except Exception as error:
            self.error = error
        self.ended.set()
        report()

    def _check(self, *_: Any) -> None:
        if self.is_cancelled:
            raise CancelledError("the explorer was closed before this was computed")


class Worker:
    """Runs the newest job, on threads that live only while there is work."""

    def __init__(self, report: Callable[[], Any]) -> None:
        self._report, self._lock, self._working = report, threading.RLock(), 0
        self._newest: Job | None = None
        self._waiting: Job | None = None
        self._threads: list[threading.Thread] = []

    def take(self, job: Job) -> None:
        """Cancel the job before, and run this one as soon as a thread is free."""
        with self._lock:
            self.cancel()
            self._newest = self._waiting = job
            if self._working < MOST_THREADS:
                thread = threading.Thread(target=self._work, name="jaxsing explorer")
                thread.start()
                self._working += 1
                self._threads = [thread, *(old for old in self._threads if old.is_alive())]

    def cancel(self) -> None:
        """Tell the newest job to stop. If it has not begun, it ends here."""
        with self._lock:
            if self._newest is not None:
                self._newest.is_cancelled = True
            if self._waiting is not None:
                self._waiting.run(lambda: None)
                self._waiting = None

    def join(self) -> None:
        """Wait until every thread has ended."""
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                job, self._waiting = self._waiting, None
                if job is None:
                    self._working -= 1
                    return
            job.run(self._report)
