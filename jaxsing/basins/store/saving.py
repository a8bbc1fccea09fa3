"""Write a finished result to a store."""

from pathlib import Path
from typing import Any

from jaxsing.basins.axes import batch_axes
from jaxsing.basins.blocks import block_shape, blocks_of
from jaxsing.basins.dataset import to_xarray
from jaxsing.basins.deferred import most_at_once, rows_of
from jaxsing.basins.result import Basins, result_layout
from jaxsing.basins.store.lock import LOCK, locked
from jaxsing.basins.store.root import LIMITS, root_of
from jaxsing.basins.store.writing import Writer
from jaxsing.basins.variables import attractor_variables, sweep_variables
from jaxsing.network.files import check_replaceable, written_whole
from jaxsing.network.form import Form
from jaxsing.network.order import from_rows
from jaxsing.singular.labelled import Variable, attributes_of


def save_store(path: Path, result: Any, *, axes: dict[str, Any] | None, overwrite: bool) -> None:
    """The part of `save` that writes a store."""
    check_destination(path, overwrite=overwrite)
    with written_whole(path) as fresh:
        if isinstance(result, Basins):
            _write_sweep(fresh, result, axes)
        else:
            data = to_xarray(result, axes=axes)
            whole = {str(n): Variable(v.dims, v.values, v.attrs) for n, v in data.variables.items()}  # type: ignore[arg-type]
            Writer(fresh, {}, data.attrs, [], ()).write_frame(whole, finished=True)
        check_destination(path, overwrite=overwrite)


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything unasked, or ever what is not ours or is being written."""
    check_replaceable(path, overwrite, root_of, "store")
    if (path / LIMITS / LOCK).exists():
        with locked(path):
            pass


def _write_sweep(path: Path, basins: Basins, given: dict[str, Any] | None) -> None:
    if not basins.finished:
        raise ValueError("the sweep is unfinished; run it again to complete it")
    axes = basins.axes if given is None else batch_axes(basins.starts, given)
    variables = sweep_variables(axes, basins.starts, *basins.task, basins.rate)
    attributes = attributes_of("sweep", basins.task[0], basins.settings)
    writer = Writer(
        path, variables, attributes, axes, block_shape(basins.shape, most_at_once(basins.starts))
    )
    for block in blocks_of(basins.shape, writer.block):
        writer.write_inputs(block, from_rows(rows_of(basins.starts, block), Form.of(basins.starts)))
        results = {name: basins.arrays[name][block.region] for name in result_layout(basins.starts)}
        writer.write_block(block, results)
    writer.write_frame(attractor_variables(basins.attractors, basins.starts), finished=True)
