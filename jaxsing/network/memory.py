"""Refuse work that cannot fit in memory, before it begins."""

import psutil

_NEGLIGIBLE = 2**20  # Bytes. Asking the system would take longer than such work.


def require_memory(what: str, size: int) -> None:
    """Raise `MemoryError` unless `size` bytes are free for `what`."""
    if size < _NEGLIGIBLE:
        return
    available = psutil.virtual_memory().available
    if size > available:
        raise MemoryError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available"
        )
