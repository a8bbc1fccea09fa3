"""Write the files of a store, each whole or not at all.

zarr's own writer spends 2 ms on each array and chunk, which is a sixth of a small sweep and would
hold back a GPU. So this writes the documents of the Zarr 3 specification, and zarr reads them.
"""

import json
import math
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import CRC32C, Zstd

from jaxsing.basins.axes import Axis
from jaxsing.basins.blocks import Block, Shape
from jaxsing.basins.store.root import FORMAT_VERSION, LIMITS, ROOT, SPARE_ROOT, read_root
from jaxsing.basins.variables import names_in
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import Variable, named_layers

UNFINISHED_FILE = ".partial"

_GROUP = {"zarr_format": 3, "node_type": "group"}
_OF_THE_TASK = ("teacher_", "data_", "covariance")
_LEVEL = -1  # Of zstd. Level 1 takes twice as long, to save a tenth.
_CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": _LEVEL, "checksum": False}},
    {"name": "crc32c"},
]


class Writer:
    """The store at `path`. Variables on all of the `axes` are cut into blocks of this shape."""

    def __init__(
        self,
        path: Path,
        variables: dict[str, Variable],
        attributes: dict[str, Any],
        axes: list[Axis],
        block: Shape,
    ) -> None:
        self.path, self.block = path, block
        self.shape, dims = tuple(len(axis.values) for axis in axes), tuple(a.name for a in axes)
        self._axes = set(dims)
        self.in_blocks = {
            name: variable
            for name, variable in variables.items()
            if variable.dims[: len(dims)] == dims and not name.startswith(_OF_THE_TASK)
        }
        self.attributes = attributes
        self._whole = {name: v for name, v in variables.items() if name not in self.in_blocks}
        for name, values in axes:
            if not isinstance(values, range):
                self._whole[_file_name(name)] = Variable((name,), values, {})

    def write_frame(self, more: dict[str, Variable], *, finished: bool) -> None:
        """Write all but the blocks. The root comes first, and `finished` last."""
        count = math.prod(
            -(-length // side) for length, side in zip(self.shape, self.block, strict=True)
        )
        whole = (
            self._whole | more | {"finished": Variable(("block",), np.full(count, finished), {})}
        )
        variables = self.in_blocks | whole
        version = _format(names_in(variables) - self._axes, self.attributes)
        attributes = self.attributes | {"jaxsing_format": version}
        documents = {
            _file_name(name): _document(
                name, variable, self.block if name in self.in_blocks else ()
            )
            for name, variable in variables.items()
        }
        listed = {"kind": "inline", "must_understand": False, "metadata": documents}
        root = _GROUP | {"attributes": attributes, "consolidated_metadata": listed}
        # Without its root a store is not known for ours, so that one must survive a power cut.
        self.write_file(ROOT, json.dumps(root).encode(), durable=not finished)
        if not finished:
            self.write_file(SPARE_ROOT, json.dumps(root).encode())
        for name, document in ({LIMITS: _GROUP} | documents).items():
            self.write_file(f"{name}/zarr.json", json.dumps(document).encode())
        for name, (_, values, _) in whole.items():
            if values.size:
                self._write_chunk(f"{name}/c" + "/0" * values.ndim, values)

    def write_block(self, block: Block, arrays: Mapping[str, np.ndarray]) -> None:
        """Write one block of each of these variables."""
        for name in arrays:
            like = self.in_blocks[name].values
            own = like.shape[len(self.shape) :]
            chunk = np.reshape(arrays[name], block.shape + own).astype(like.dtype, copy=False)
            if block.shape != self.block:
                chunk = np.pad(chunk, [(0, n) for n in np.subtract(self.block + own, chunk.shape)])
            self._write_chunk(self.chunk_name(name, block), chunk)

    def write_inputs(self, block: Block, starts: MLP) -> None:
        """Write one block of the starts, and of any rates that vary."""
        rates = {
            n: v.values[block.region] for n, v in self.in_blocks.items() if n.endswith("_rate")
        }
        self.write_block(block, named_layers("start", starts) | rates)

    def chunk_name(self, name: str, block: Block) -> str:
        """The file of one block of a variable."""
        place = [part.start // side for part, side in zip(block.region, self.block, strict=True)]
        own = self.in_blocks[name].values.ndim - len(place)
        return "/".join([name, "c", *map(str, place), *"0" * own])

    def restore_root(self) -> None:
        """If the root is lost, put back that of the unfinished store."""
        if read_root(self.path / ROOT) is None:
            self.write_file(ROOT, (self.path / SPARE_ROOT).read_bytes())

    def write_file(self, name: str, content: bytes, *, durable: bool = False) -> None:
        """Replace a file in one step, unless it already has this content."""
        target = self.path / name
        scratch = self.path / LIMITS / (uuid.uuid4().hex + UNFINISHED_FILE)
        if target.exists() and target.read_bytes() == content:
            return
        try:
            for folder in (scratch.parent, target.parent):
                folder.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)

    def _write_chunk(self, name: str, values: np.ndarray) -> None:
        plain = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        encoded = CRC32C().encode(Zstd(level=_LEVEL).encode(plain))
        self.write_file(name, bytes(encoded))


def _document(name: str, variable: Variable, block: Shape) -> dict[str, Any]:
    dims, values, attributes = variable
    chunk = [max(1, length) for length in block + values.shape[len(block) :]]
    missing = {"f": "NaN", "b": False}.get(values.dtype.kind, -1 if name == "attractor" else 0)
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": values.shape,
        "data_type": values.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": missing,
        "codecs": _CODECS,
        "attributes": attributes,
        "dimension_names": dims,
    }


def _format(names: set[str], attributes: dict[str, Any]) -> int:
    """Format 1 is for plain erf networks, so that no reader takes any other for those."""
    plain = attributes["activation"] == "erf" and not names & {"output", "other_input", "sample"}
    plain &= not attributes.keys() & {"teacher_activation", "weight_decay"}
    return 1 if plain and not any(name.endswith("_bias") for name in names) else FORMAT_VERSION


def _file_name(name: str) -> str:
    if not name.strip(".") or name.startswith("__") or name == "zarr.json" or {*name} & {*"/\\\0"}:
        raise ValueError(
            f"an axis named {name!r} cannot be stored, because it names a folder there"
        )
    return name
