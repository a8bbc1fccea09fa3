"""`save`, which writes a network to a model file and a sweep or a flow to a store."""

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
        result: An `MLP`, a `DeepMLP` or the result of `fit` or `best_student`, whose network goes
            to a JSON file that `load` reads. Or the result of `sweep`, `refine` or one `flow`, for
            a Zarr store. For any other result, write its `to_xarray()` or its `to_pandas()`.
        axes: For a sweep, as in `to_xarray`.
        inputs: For a network, the names of its input columns, which `jaxsing predict` looks for.
        targets: For a network, the names of its outputs.
        overwrite: Replace an earlier file or store of the same kind, and nothing else.
    """
    model = getattr(result, "model", result)
    if hasattr(result, "closest"):
        model = result.student  # It refuses a best student that is not attained.
    if isinstance(model, MLP | DeepMLP):
        if axes is not None:
            raise ValueError("axes is for the result of sweep, and not for a network")
        save_model(
            Path(path).expanduser(), model, inputs=inputs, targets=targets, overwrite=overwrite
        )
        return
    if inputs is not None or targets is not None:
        raise ValueError(f"inputs and targets are for a network, got {type(result).__name__}")
    _check_storable(result)
    from jaxsing.basins.store.saving import save_store  # A model file needs none of this.

    save_store(Path(path).expanduser(), result, axes=axes, overwrite=overwrite)


def _check_storable(result: Any) -> None:
    # Saving a network has no need of these, and the last loads diffrax.
    from jaxsing.basins.boundaries.refined import RefinedMap
    from jaxsing.basins.result import Basins

    if isinstance(result, Basins | RefinedMap):
        return
    from jaxsing.dynamics.run import Run

    if not isinstance(result, Run) or result.t.ndim != 1:
        raise TypeError(
            "save takes a network, or the result of fit, best_student, sweep, refine or one flow, "
            f"got {type(result).__name__}; for any other result, use "
            "result.to_xarray().to_zarr(path) or result.to_pandas().to_csv(path)"
        )
