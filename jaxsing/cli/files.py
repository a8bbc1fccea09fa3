"""What the commands share: the checks on where results go, and the progress bar."""

import os
import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


def refuse_to_replace(path: Path, overwrite: bool, *, is_folder: bool = False) -> None:
    """Stop unless `path` is free, or the user has asked for it to be replaced."""
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; choose another --output, or add --overwrite")
    if path.is_dir() and not is_folder:
        raise IsADirectoryError(f"{path} is a folder; choose another --output")


def check_writable(path: Path, output: str) -> None:
    """Stop unless `path`, and any folders that it lacks, can be made."""
    try:
        tempfile.TemporaryFile(dir=next(p for p in path.absolute().parents if p.exists())).close()
    except OSError as error:
        raise OSError(f"output {output} cannot be written: {error.strerror}") from None


def progress_bar() -> Progress:
    """A bar on standard error, which goes when the work is done."""
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True)
