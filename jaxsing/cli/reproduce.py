"""`jaxsing reproduce`: write a paper's figures and tables to a folder."""

import csv
from pathlib import Path
from types import ModuleType
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from jaxsing.cli.files import check_writable, progress_bar, refuse_to_replace
from jaxsing.network.files import written_whole

_PICTURE_DPI = 200


def reproduce(
    paper: ModuleType,
    experiments: Any,
    output: Path,
    only: list[str] | None,
    suffix: str,
    overwrite: bool,
) -> None:
    """Check where each piece goes, and only then make and write them."""
    folder, tables = output.expanduser(), paper.TABLES
    pieces = {**tables, **paper.FIGURES}
    for name in only or []:
        if name not in pieces:
            raise ValueError(f"--only must be one of {', '.join(pieces)}, got {name!r}")
    paths = {
        name: folder / f"{name}.{'csv' if name in tables else suffix}" for name in only or pieces
    }
    for path in paths.values():
        refuse_to_replace(path, overwrite)
    check_writable(next(iter(paths.values())), str(output))

    with progress_bar() as progress:
        made = {
            name: pieces[name](experiments) for name in progress.track(paths, description="Making")
        }
    for name, path in paths.items():
        with written_whole(path) as fresh:
            if name in tables:
                _show_and_save(made[name], fresh)
            else:
                made[name].savefig(fresh, dpi=_PICTURE_DPI)
            refuse_to_replace(path, overwrite)
    print(f"Wrote to {folder}: {', '.join(path.name for path in paths.values())}")


def _show_and_save(table: Any, path: Path) -> None:
    numbers = (Column(name, justify="right") for name in table.header[1:])
    shown = Table(
        Column(table.header[0], no_wrap=True),
        *numbers,
        box=None,
        title=table.title,
        title_justify="left",
    )
    for row in table.rows:
        shown.add_row(*row)
    Console().print(shown, "")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table.header, *table.rows])
