"""The store of a running sweep, which takes blocks as they come and gives them back after a crash.

A block counts as done once its file in `limits/` exists, and that file is written last.
"""

import contextlib
import errno
import io
import math
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsing.basins.attractors import Limits, Sightings
from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Block, Shape, blocks_of
from jaxsing.basins.dispatch import Computed
from jaxsing.basins.store.lock import LOCK, locked
from jaxsing.basins.store.reading import DamagedStoreError, StoredArray, check_format, open_group
from jaxsing.basins.store.writing import LIMITS, UNFINISHED_FILE, Writer
from jaxsing.basins.variables import Variable

_LEAST_BYTES = 16  # For each start. Real results take several times more.


class Journal:
    """An open store, which no other sweep can write to."""

    def __init__(self, writer: Writer, *, resumed: bool) -> None:
        self._writer, self._resumed = writer, resumed
        self.block: Shape = writer.block

    def recover(self) -> Iterator[Computed]:
        """The blocks that are already done and pass their checksums."""
        if not self._resumed:
            return
        path, group = self._writer.path, open_group(self._writer.path)
        arrays = {
            n: StoredArray(path, group, n) for n in self._writer.in_blocks if n != "attractor"
        }
        for block in blocks_of(self._writer.shape, self.block):
            try:
                seen = self._read_limits(block)
                found = {name: array[block.region] for name, array in arrays.items()}
            except (FileNotFoundError, DamagedStoreError):
                continue
            results = {
                name: values.reshape(block.size, *values.shape[len(self.block) :])
                for name, values in found.items()
            }
            yield Computed(block, None, results, seen)

    def begin(self) -> None:
        """Mark the store as unfinished, before any block is written."""
        self._writer.write_frame({}, finished=False)

    def write(self, computed: Computed) -> Computed:
        """Keep a block."""
        block, starts, results, (limits, cell_of_start) = computed
        assert starts is not None
        record = self._writer.path / _record(block)
        record.unlink(missing_ok=True)
        self._writer.write_inputs(block, starts)
        self._writer.write_block(block, results)
        content, narrow = io.BytesIO(), np.min_scalar_type(-1 - len(limits.start))
        np.savez(content, cell_of_start=cell_of_start.astype(narrow), **limits._asdict())
        self._writer.write_file(_record(block), content.getvalue())
        return computed

    def finish(self, table: dict[str, Variable], number: Callable[[Sightings], np.ndarray]) -> None:
        """Write each start's attractor and their table, and only then mark the store finished."""
        for block in blocks_of(self._writer.shape, self.block):
            self._writer.write_block(block, {"attractor": number(self._read_limits(block))})
        self._writer.write_frame(table, finished=True)

    def _read_limits(self, block: Block) -> Sightings:
        path = self._writer.path / _record(block)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as record:
                return Sightings(
                    Limits(*(record[n] for n in Limits._fields)), record["cell_of_start"]
                )
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise DamagedStoreError(f"{path} is damaged: {error}") from error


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
        group = open_group(path)
    except ValueError as error:
        raise FileExistsError(f"{error}, so it will not be replaced") from None
    earlier = group.attrs.get("made_from")
    if earlier == made_from:
        check_format(path, group)
        return StoredArray(path, group, "outcome").chunks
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
    raise FileExistsError(f"{path} {fault}. Choose another name, or ask to overwrite it")


def _require_disk(path: Path, starts: int) -> None:
    folder = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if _LEAST_BYTES * starts > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"there is no room for {path}: {starts:,} starts need over "
            f"{_LEAST_BYTES * starts / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free"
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


def _record(block: Block) -> str:
    return f"{LIMITS}/{block.number}.npz"
