"""`jaxsing flow`: follow one start, print where it ends, and write the run and its picture."""

from pathlib import Path

from rich.console import Console
from rich.table import Table

import jaxsing as js
from jaxsing.basins.store.saving import check_destination
from jaxsing.cli import inputs
from jaxsing.cli.files import check_writable, named_files, progress_bar, refuse_to_replace
from jaxsing.cli.pictures import finish
from jaxsing.cli.settings import FlowSettings


def flow(settings: FlowSettings, overwrite: bool) -> None:
    """`jaxsing flow`."""
    picture, store = _destinations(settings.output, overwrite)
    teacher = inputs.teacher(settings)
    student = inputs.student(settings, teacher)
    options, t_end = inputs.options(settings), settings.t_end
    with progress_bar() as progress:
        progress.add_task("Integrating", total=1)
        if t_end is None:
            # The flow takes other steps than the sweep did, so give it time to spare.
            t_end = 2 * float(js.sweep(student, teacher, **options).t)
        run = js.flow(student, teacher, t_end, **options)
        rows = {
            "Outcome": run.outcome.name,
            "Singularity": run.singularity.name,
            "Stopped at": f"{run.t_final:.7g}",
            "Loss": f"{js.loss(run.final, teacher, **run.task.options):.7g}",
            "Hitting time": f"{run.hitting_time:.7g} (to loss {run.settings['target_loss']:.3g})",
        }
        report = None if run.task.extras() else js.plateaus(run)
    weights = zip(js.weight_names(student), js.flatten(run.final).tolist(), strict=True)
    table = Table(box=None, show_header=False)
    for name, value in [*rows.items(), *((name, f"{value:.7g}") for name, value in weights)]:
        table.add_row(name, value)
    Console().print(table)
    print("" if report is None else f"\n{report}\n")

    js.save(store, run, overwrite=overwrite)
    figure = run.plot()
    if report is not None:
        js.plot.plateau_marks(report, figure.axes[0]).legend(frameon=False, loc="lower left")
    finish(figure, picture, store)


def _destinations(output: str, overwrite: bool) -> tuple[Path, Path]:
    """Check before the work, and not after it, that its results can be written."""
    picture, store = named_files(output, ".png", ".zarr")
    refuse_to_replace(picture, overwrite)
    refuse_to_replace(store, overwrite, is_folder=True)
    check_destination(store, overwrite=overwrite)
    check_writable(store, output)
    return picture, store
