"""Work in the background, where only the newest request counts."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    """Steps that give better and better results. Each job keeps its own, so none can go stale.

    `steps` takes a function to call now and then, which raises once the job is cancelled.
    """

    def __init__(self, steps: Callable[[Callable[..., None]], Iterator[T]]) -> None:
        self._steps, self._is_begun, self._is_cancelled = steps, False, False
        self.result: T | None = None
        self.error: Exception | None = None
        self.ended = threading.Event()

    def run(self, report: Callable[[], Any]) -> None:
        """Take the steps, and `report` after each."""
        self._is_begun = True
        try:
            self._check()
            for self.result in self._steps(self._check):
                self._check()
                report()
        except Exception as error:
            self.error = error
        self.ended.set()
        report()

    def cancel(self) -> None:
        """Stop at the next chance."""
        self._is_cancelled = True
        if not self._is_begun:  # It may never be, and someone may be waiting for it.
            self.run(lambda: None)

    def _check(self, *_: Any) -> None:
        if self._is_cancelled:
            raise CancelledError("the explorer was closed before this was computed")


class Worker:
    """Runs one job at a time, on a thread that lives only while there is work."""

    def __init__(self, report: Callable[[], Any]) -> None:
        self._report, self._lock = report, threading.Lock()
        self._newest: Job | None = None
        self._thread: threading.Thread | None = None
        self._is_working = False

    def take(self, job: Job) -> None:
        """Cancel the job under way, and run this one next. Any in between are never begun."""
        with self._lock:
            self.cancel()
            self._newest = job
            if not self._is_working:
                self._thread = threading.Thread(target=self._work, name="jaxsing explorer")
                self._thread.start()
                self._is_working = True

    def cancel(self) -> None:
        """Cancel the newest job."""
        if self._newest is not None:
            self._newest.cancel()

    def join(self) -> None:
        """Wait until the thread has ended."""
        if self._thread is not None:
            self._thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                job = self._newest
                if job is None or job.ended.is_set():
                    self._is_working = False
                    return
            job.run(self._report)
