"""`save`, which writes a network to a model file and any other result to a store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxsing.network.deep import DeepMLP
from jaxsing.network.mlp import MLP
from jaxsing.network.saving import save_model


def save(
    path: str | os.PathLike,
    result: Any,
    *,
    axes: dict[str, Any] | None = None,
    inputs: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a network or a result to disk, where it appears whole or not at all.

    Args:
        path: Where to write. No suffix is added.
        result: An `MLP`, a `DeepMLP` or the result of `fit`, whose network goes to a JSON file that
            `load` reads. Or the result of `sweep`, `refine` or `flow`, for a Zarr store.
        axes: For a sweep, as in `to_xarray`.
        inputs: For a network, the names of its input columns, which `jaxsing predict` looks for.
        targets: For a network, the names of its outputs.
        overwrite: Replace an earlier file or store of the same kind, and nothing else.
    """
    model = getattr(result, "model", result)
    if isinstance(model, MLP | DeepMLP):
        if axes is not None:
            raise ValueError("axes is for the result of sweep, and not for a network")
        save_model(
            Path(path).expanduser(), model, inputs=inputs, targets=targets, overwrite=overwrite
        )
        return
    if inputs is not None or targets is not None:
        raise ValueError(f"inputs and targets are for a network, got {type(result).__name__}")
    from jaxsing.basins.store.saving import save_store  # zarr is slow to load.

    save_store(Path(path).expanduser(), result, axes=axes, overwrite=overwrite)
