"""Writing results: whole or not at all, and never over a file that is not ours."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        fresh = Path(scratch, f"new{path.suffix}")
        yield fresh
        if path.is_dir() and fresh.is_dir():  # Only a file can be replaced in one step.
            path.rename(Path(scratch, "old"))
        fresh.replace(path)


def check_replaceable(
    path: Path, overwrite: bool, read: Callable[[Path], object], kind: str
) -> None:
    """Refuse to replace `path` unasked, or ever if `read` finds that it is not of our `kind`."""
    if not os.path.exists(path):
        return
    if not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or ask to overwrite it")
    try:
        read(path)
    except ValueError:
        raise FileExistsError(
            f"{path} is not a jaxsing {kind}, so it will not be replaced"
        ) from None
