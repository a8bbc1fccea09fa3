"""What the commands do: call jaxsing, print a table, and write a picture and a store."""

import functools
import math
import os
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table

import jaxsing as js
from jaxsing.basins.store import check_destination
from jaxsing.cli import inputs
from jaxsing.cli.settings import FlowSettings, SweepSettings

matplotlib.use("agg")  # Pictures go to files, so no display is needed.

_PICTURE_DPI = 130


def sweep(settings: SweepSettings, overwrite: bool) -> None:
    """`jaxsing sweep`."""
    picture, store = _destinations(settings.output, overwrite)
    teacher, (starts, axes) = inputs.teacher(settings), inputs.starts(settings)
    options = inputs.options(settings)
    with _progress() as progress:
        task = progress.add_task("Sweeping", total=math.prod(starts.batch_shape))
        advance = functools.partial(progress.advance, task)
        basins = js.sweep(starts, teacher, settings.t_end, progress=advance, **options)

    numbers = (Column(name, justify="right") for name in ("Starts", "Share", "Attractors"))
    table = Table("Outcome", *numbers, box=None)
    for outcome, count in basins.counts().items():
        attractors = np.count_nonzero(basins.attractors.outcome == outcome)
        share = f"{basins.shares()[outcome]:.2%}"
        table.add_row(outcome.name, f"{count:,}", share, f"{attractors:,}" if attractors else "")
    Console().print(table)

    js.save(store, basins, axes=axes, overwrite=overwrite)
    marks = {"Table 1's start": js.guo.table_1_start(), "Table 2's start": js.guo.table_2_start()}
    _finish(basins.plot(axes=axes, marks=marks if settings.teacher is None else {}), picture, store)


def flow(settings: FlowSettings, overwrite: bool) -> None:
    """`jaxsing flow`."""
    picture, store = _destinations(settings.output, overwrite)
    teacher, student = inputs.teacher(settings), inputs.student(settings)
    options, t_end = inputs.options(settings), settings.t_end
    with _progress() as progress:
        progress.add_task("Integrating", total=1)
        if t_end is None:
            # The flow takes other steps than the sweep did, so give it time to spare.
            t_end = 2 * float(js.sweep(student, teacher, **options).t)
        run = js.flow(student, teacher, t_end, **options)
        rows = {
            "Outcome": run.outcome.name,
            "Singularity": run.singularity.name,
            "Stopped at": f"{run.t_final:.7g}",
            "Loss": f"{js.loss(run.final, teacher):.7g}",
            "Hitting time": f"{run.hitting_time:.7g} (to loss {run.settings['target_loss']:.3g})",
        }
    weights = zip(js.weight_names(student), js.flatten(run.final).tolist(), strict=True)
    table = Table(box=None, show_header=False)
    for name, value in [*rows.items(), *((name, f"{value:.7g}") for name, value in weights)]:
        table.add_row(name, value)
    Console().print(table)

    js.save(store, run, overwrite=overwrite)
    _finish(run.plot(), picture, store)


def _destinations(output: str, overwrite: bool) -> tuple[Path, Path]:
    """Check before the work, and not after it, that its results can be written."""
    name = os.path.expanduser(output).removesuffix(".png").removesuffix(".zarr")
    if not os.path.basename(name).strip("."):
        raise ValueError(f"output must end in a name for the files, as in runs/map, got {output!r}")
    picture, store = Path(f"{name}.png"), Path(f"{name}.zarr")
    for path in (picture, store):
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists; choose another --output, or add --overwrite")
    if picture.is_dir():
        raise IsADirectoryError(f"{picture} is a folder; choose another --output")
    check_destination(store, overwrite=overwrite)
    try:
        tempfile.TemporaryFile(dir=next(p for p in store.absolute().parents if p.exists())).close()
    except OSError as error:
        raise OSError(f"output {output} cannot be written: {error.strerror}") from None
    return picture, store


def _progress() -> Progress:
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True)


def _finish(figure: Any, picture: Path, store: Path) -> None:
    figure.savefig(picture, dpi=_PICTURE_DPI)
    print(f"Wrote {picture} and {store}")
