"""The store of a running sweep, which takes blocks as they come and gives them back after a crash.

A block counts as done once its file in `limits/` exists, and that file is written last.
"""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numcodecs import CRC32C

from jaxsing.basins.blocks import Block, Shape, blocks_of
from jaxsing.basins.census import Limits, Sightings
from jaxsing.basins.dispatch import Computed
from jaxsing.basins.store.arrays import DamagedStoreError, StoredArray, open_group
from jaxsing.basins.store.root import LIMITS
from jaxsing.basins.store.writing import Writer
from jaxsing.singular.labelled import Variable


class Journal:
    """An open store, which no other sweep can write to."""

    def __init__(self, writer: Writer, *, resumed: bool) -> None:
        self._writer, self._resumed = writer, resumed
        self.block: Shape = writer.block
        self._sealed = [name for name in writer.in_blocks if name != "attractor"]

    def recover(self) -> Iterator[Computed]:
        """The blocks that are already done and pass their checksums."""
        if not self._resumed:
            return
        self._writer.restore_root()
        path, group = self._writer.path, open_group(self._writer.path)
        arrays = {name: StoredArray(path, group, name) for name in self._sealed}
        for block in blocks_of(self._writer.shape, self.block):
            try:
                seen = self._read_limits(block)
                found = {name: array[block.region] for name, array in arrays.items()}
            except DamagedStoreError:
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
        # After a sweep's last block the cores are idle, so the two halves go side by side.
        with ThreadPoolExecutor(1) as helper:
            inputs = helper.submit(self._writer.write_inputs, block, starts)
            self._writer.write_block(block, {n: a for n, a in results.items() if n != "outcome"})
            inputs.result()
        self._writer.write_block(block, {"outcome": results["outcome"]})  # Until now, PENDING.
        content, narrow = io.BytesIO(), np.min_scalar_type(-1 - len(limits.start))
        more: dict[str, Any] = {
            "cell_of_start": cell_of_start.astype(narrow),
            "seal": self._seal(block),
        }
        np.savez(content, **limits._asdict() | more)
        self._writer.write_file(_record(block), bytes(CRC32C().encode(content.getvalue())))
        return computed

    def finish(self, table: dict[str, Variable], number: Callable[[Sightings], np.ndarray]) -> None:
        """Write each start's attractor and their table, and only then mark the store finished.

        Reading a record checks its seal, so a store that lost a chunk meanwhile stays unfinished.
        """
        for block in blocks_of(self._writer.shape, self.block):
            self._writer.write_block(block, {"attractor": number(self._read_limits(block))})
        self._writer.write_frame(table, finished=True)

    def _read_limits(self, block: Block) -> Sightings:
        path = self._writer.path / _record(block)
        damaged = f"{self._writer.path} is damaged, in block {block.number}"
        try:
            record = np.load(io.BytesIO(CRC32C().decode(path.read_bytes())), allow_pickle=False)
            if bytes(record["seal"]) == bytes(self._seal(block)):
                limits = Limits(*(record[name] for name in Limits._fields))
                return Sightings(limits, record["cell_of_start"])
        except (FileNotFoundError, RuntimeError, EOFError, KeyError, ValueError) as error:
            raise DamagedStoreError(f"{damaged}: {error}") from error
        raise DamagedStoreError(f"{damaged}: its record does not belong with its chunks")

    def _seal(self, block: Block) -> np.ndarray:
        """Binds a record to its sweep, its place and its chunks, which are sound in any place."""
        owner = json.dumps([self._writer.attributes["made_from"], block.number], sort_keys=True)
        seal = hashlib.sha256(owner.encode())
        for name in sorted(self._sealed):
            with (self._writer.path / self._writer.chunk_name(name, block)).open("rb") as chunk:
                chunk.seek(max(chunk.seek(0, os.SEEK_END) - 4, 0))
                seal.update(chunk.read())  # Its checksum.
        return np.frombuffer(seal.digest(), np.uint8)


def _record(block: Block) -> str:
    return f"{LIMITS}/{block.number}.npz"
