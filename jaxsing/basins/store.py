"""Results on disk, as Zarr stores that plain `xarray.open_zarr` reads. See docs/store.md."""

import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from jaxsing.basins.dataset import basins_from_xarray, to_xarray
from jaxsing.basins.result import Basins
from jaxsing.network.files import check_replaceable, written_whole
from jaxsing.network.memory import require_memory

FORMAT_VERSION = 1
_STARTS_IN_BLOCK = 65_536


def save_store(path: Path, result: Any, *, axes: dict[str, Any] | None, overwrite: bool) -> None:
    """The part of `save` that writes the result of `sweep` or `flow`."""
    check_destination(path, overwrite=overwrite)
    data = to_xarray(result, axes=axes).assign_attrs(jaxsing_format=FORMAT_VERSION)
    # A block is a run of whole rows of the first batch axis, and one chunk of each array.
    batch = data["outcome"]
    rows = max(1, _STARTS_IN_BLOCK // math.prod(batch.shape[1:]))
    data["finished"] = ("block", np.ones(math.ceil(math.prod(batch.shape[:1]) / rows), bool))
    encoding = {
        name: {
            "chunks": tuple(
                max(1, min(length, rows) if (dim,) == batch.dims[:1] else length)
                for dim, length in variable.sizes.items()
            ),
            "compressors": (ZstdCodec(level=1), Crc32cCodec()),
        }
        for name, variable in data.variables.items()
    }
    with written_whole(path) as fresh:
        with warnings.catch_warnings():
            # xarray looks for consolidated metadata by default. Other readers can ignore it.
            warnings.filterwarnings("ignore", "Consolidated metadata")
            data.to_zarr(fresh, zarr_format=3, encoding=encoding, write_empty_chunks=True)
        check_destination(path, overwrite=overwrite)


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything unasked, or ever to replace what is not a store of ours."""
    check_replaceable(path, overwrite, _open, "store")


def load_basins(path: str | os.PathLike) -> Basins:
    """Read a stored sweep. A store that is unfinished or damaged is refused."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    group = _open(path)
    if (version := group.attrs["jaxsing_format"]) != FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, which needs a newer jaxsing")
    if group.attrs["kind"] != "sweep":
        raise ValueError(f"{path} holds a flow, not a sweep; read it with xarray.open_zarr")
    require_memory(f"loading {path}", 2 * sum(array.nbytes for _, array in group.arrays()))
    for name, array in group.arrays():
        # Zarr would read a missing chunk as zeros.
        if array.size and array.nchunks_initialized != array.nchunks:
            raise ValueError(f"{path} is damaged: chunks of {name} are missing")
    try:
        data = xr.open_zarr(path, zarr_format=3, chunks=None).load()
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if not data["finished"].all():
        raise ValueError(f"{path} is unfinished: not all of its blocks were computed")
    return basins_from_xarray(data)


def _open(path: Path) -> zarr.Group:
    # Format 3 alone, because format 2 lets a file ask for its chunks to be unpickled.
    try:
        group = zarr.open_group(path, mode="r", zarr_format=3)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} is not a jaxsing store") from error
    if "jaxsing_format" not in group.attrs:
        raise ValueError(f"{path} is not a jaxsing store")
    return group
