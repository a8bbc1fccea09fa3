"""What the commands share: the checks on where results go, and the progress bar."""

import os
import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


def named_files(output: str, *suffixes: str) -> list[Path]:
    """The files NAME.suffix, where `output` is NAME or any one of them."""
    name = os.path.expanduser(output)
    for suffix in suffixes:
        name = name.removesuffix(suffix)
    if not os.path.basename(name).strip("."):
        raise ValueError(f"output must end in a name for the files, as in runs/map, got {output!r}")
    return [Path(name + suffix) for suffix in suffixes]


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
