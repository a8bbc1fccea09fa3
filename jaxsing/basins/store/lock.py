"""One writer at a time. The system lets go of the lock when its process dies."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from jaxsing.basins.store.root import LIMITS

LOCK = "lock"


def locked(store: Path) -> AbstractContextManager:
    """Take a store's lock, or refuse if a sweep holds it."""
    try:
        return FileLock(store / LIMITS / LOCK, blocking=False).acquire()
    except Timeout:
        raise BlockingIOError(f"{store} is being written by another sweep") from None
