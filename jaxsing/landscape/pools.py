"""Keep a pool of workers busy, with few tasks waiting."""

import itertools
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")
Item = TypeVar("Item")


def in_threads(
    task: Callable[[Item], T],
    items: Iterator[Item],
    workers: int,
    cancel: Callable[[], Any] = lambda: None,
) -> Generator[T, None, None]:
    """Results as they come. Few tasks wait at a time, so memory is flat and Ctrl-C is quick.

    `cancel` is called at the end, to tell any long task that is still running to stop.
    """
    pool = ThreadPoolExecutor(workers)
    try:
        yield from as_finished(pool, task, items, lambda: 2 * workers)
    finally:
        cancel()
        pool.shutdown(cancel_futures=True)


def as_finished(
    executor: Executor, task: Callable[[Item], T], items: Iterator[Item], most: Callable[[], int]
) -> Generator[T, None, None]:
    """Results as they come, with at `most()` tasks submitted and unfinished."""
    running: set[Future] = set()
    done: set[Future] = set()
    try:
        while True:
            for item in itertools.islice(items, max(0, most() - len(running))):
                running.add(executor.submit(task, item))
            while done:
                yield done.pop().result()
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
    finally:
        for future in running:
            future.cancel()
