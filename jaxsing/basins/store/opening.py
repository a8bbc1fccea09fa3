"""Decide whether a sweep begins a store, takes one up, replaces it or must leave it alone."""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Shape
from jaxsing.basins.store.journal import Journal
from jaxsing.basins.store.lock import LOCK, locked
from jaxsing.basins.store.root import LIMITS, check_format, root_of
from jaxsing.basins.store.writing import UNFINISHED_FILE, Writer
from jaxsing.singular.labelled import Variable

_LEAST_BYTES = 16  # For each start. Real results take several times more.


class OtherStoreError(FileExistsError):
    """The store belongs to another sweep. `reason` says how, without the remedy."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason}. Choose another name, or ask to overwrite it"


@contextlib.contextmanager
def open_journal(
    path: Path,
    variables: dict[str, Variable],
    attributes: dict[str, Any],
    axes: list[Axis],
    block: Shape,
    overwrite: bool,
) -> Iterator[Journal]:
    """Begin a store, or take up the one at `path` if its `made_from` attribute is the same."""
    writer = Writer(path, variables, attributes, axes, block)
    if _earlier_blocks(path, attributes["made_from"], overwrite) is None:  # Nothing is touched yet.
        _require_disk(path, math.prod(writer.shape))
    (path / LIMITS).mkdir(parents=True, exist_ok=True)
    with locked(path):
        earlier = _earlier_blocks(path, attributes["made_from"], overwrite)
        if earlier is None:
            _clear(path)
        for litter in (path / LIMITS).glob(f"*{UNFINISHED_FILE}"):
            litter.unlink()
        writer.block = block if earlier is None else earlier
        try:
            yield Journal(writer, resumed=earlier is not None)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise OSError(
                f"there is no room for {path}: {error.strerror}. Its finished blocks are kept; "
                "make room, and run the same sweep again"
            ) from error


def _earlier_blocks(path: Path, made_from: dict[str, Any], overwrite: bool) -> Shape | None:
    """The shape of the blocks at `path`, or `None` if the sweep is to begin afresh there."""
    if not os.path.lexists(path) or _is_empty(path):
        return None
    try:
        root = root_of(path)
    except ValueError as error:
        raise FileExistsError(f"{error}, so it will not be replaced") from None
    earlier = root["attributes"].get("made_from")
    if earlier == made_from:
        check_format(path, root["attributes"])
        grid = root["consolidated_metadata"]["metadata"]["outcome"]["chunk_grid"]
        return tuple(grid["configuration"]["chunk_shape"])
    if overwrite:
        return None
    if not isinstance(earlier, dict):
        fault = "exists, and was not written by a sweep that can be resumed"
    else:
        names = [name for name in made_from | earlier if made_from.get(name) != earlier.get(name)]
        changes = (
            f"{name} was {earlier.get(name)} and is now {made_from.get(name)}" for name in names
        )
        fault = f"was made with other settings: {'; '.join(changes)}"
    raise OtherStoreError(f"{path} {fault}")


def _require_disk(path: Path, starts: int) -> None:
    folder = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if _LEAST_BYTES * starts > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"there is no room for {path}: {starts:,} starts need over "
            f"{_LEAST_BYTES * starts / 1e6:,.2f} MB, and {free / 1e6:,.2f} MB is free"
        )


def _is_empty(path: Path) -> bool:
    """Whether this is a folder with nothing in it, beyond what comes before a store's root."""
    return path.is_dir() and all(
        entry == path / LIMITS
        or (
            entry.parent == path / LIMITS
            and (entry.name == LOCK or entry.suffix == UNFINISHED_FILE)
        )
        for entry in path.rglob("*")
    )


def _clear(path: Path) -> None:
    # The root stays until it is replaced, so that a crash here leaves a store that we know.
    for record in (path / LIMITS).glob("*.npz"):
        record.unlink()
    for entry in path.iterdir():
        if entry.name != LIMITS and (entry / "zarr.json").exists():
            shutil.rmtree(entry)
