"""Keep the BLAS library to one thread while small matrices are factorised."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import scipy.linalg  # noqa: F401  JAX calls SciPy's BLAS, which must be loaded to be found.
import threadpoolctl

_lock = threading.Lock()
_users: list[list[int]] = []  # The thread counts that each found. Fits can overlap in threads.


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Its idle threads spin, and take the cores from XLA's: that can double the time of a fit."""
    with _lock:
        _users.append([library.get_num_threads() for library in _libraries()])
        for library in _libraries():
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            for library, count in zip(_libraries(), _users.pop(), strict=True):
                library.set_num_threads(count)


@functools.cache
def _libraries() -> list[Any]:
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
