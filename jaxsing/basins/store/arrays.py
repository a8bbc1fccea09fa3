"""Read a store's arrays, and never take a lost or damaged chunk for a result."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr
from zarr.storage import LocalStore

from jaxsing.basins.blocks import Index
from jaxsing.basins.store.root import ROOT, check_format, read_root, root_of
from jaxsing.network.memory import require_memory


class DamagedStoreError(ValueError):
    """A chunk is missing, or does not match its checksum."""


class _StrictStore(LocalStore):
    """Zarr would read a missing chunk as its fill value."""

    async def get(self, key: str, *args: Any, **options: Any) -> Any:
        return _present(key, await super().get(key, *args, **options))

    def get_sync(self, key: str, *args: Any, **options: Any) -> Any:
        return _present(key, cast(Any, super()).get_sync(key, *args, **options))


class StoredArray:
    """An array on disk. Indexing reads and checks the chunks that it needs."""

    def __init__(self, path: Path, group: zarr.Group, name: str) -> None:
        if name not in group:
            raise DamagedStoreError(f"{path} is damaged: {name} is missing")
        self._path, self._name, self._array = path.absolute(), name, cast(Any, group[name])
        self.shape, self.chunks = self._array.shape, self._array.chunks
        self.dims = tuple(self._array.metadata.dimension_names or ())
        self._stamp = self._read_stamp()

    def __getitem__(self, index: Any) -> np.ndarray:
        if index is Ellipsis:
            require_memory(f"{self._name} of {self._path}", self._array.nbytes)
        try:
            values = np.asarray(self._array.oindex[index] if self._array.ndim else self._array[()])
        except (ValueError, RuntimeError, FileNotFoundError) as error:
            self._check_stamp()
            raise DamagedStoreError(f"{self._path} is damaged, in {self._name}: {error}") from error
        self._check_stamp()
        return values

    def at(self, index: Index) -> np.ndarray:
        """The entries at these positions along the leading axes."""
        found = [np.unique(positions, return_inverse=True) for positions in index]
        box = self[tuple(values for values, _ in found)]
        return box[tuple(r.reshape(np.shape(i)) for (_, r), i in zip(found, index, strict=True))]

    def _read_stamp(self) -> int | None:
        document = self._path / self._name / "zarr.json"
        return document.stat().st_mtime_ns if document.exists() else None

    def _check_stamp(self) -> None:
        if self._read_stamp() != self._stamp:
            raise FileNotFoundError(
                f"{self._path} has been removed or replaced since it was opened"
            )


def open_group(path: Path, *, strict: bool = True) -> zarr.Group:
    """The arrays of a store of ours. Unless `strict`, a missing chunk reads as its fill value."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    check_format(path, root_of(path)["attributes"])
    damaged = DamagedStoreError(f"{path} is damaged, in {ROOT}; the same sweep mends it")
    if read_root(path / ROOT) is None:
        raise damaged
    store = (_StrictStore if strict else LocalStore)(path.absolute(), read_only=True)
    try:
        # Format 3 alone, because format 2 lets a file ask for its chunks to be unpickled.
        return zarr.open_group(store, mode="r", zarr_format=3)
    except (ValueError, TypeError, KeyError) as error:
        raise damaged from error


def _present(key: str, content: Any) -> Any:
    if content is None and not key.endswith("zarr.json"):
        raise FileNotFoundError(f"the chunk {key} is missing")
    return content
