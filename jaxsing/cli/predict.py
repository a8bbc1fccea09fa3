"""`jaxsing predict`: apply a model file to a table."""

import itertools
import math
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from jaxsing.cli.files import check_writable, refuse_to_replace
from jaxsing.cli.tables.numbers import MARKS, number
from jaxsing.cli.tables.sheets import Source, write_sheet
from jaxsing.cli.tables.table import Table, listed
from jaxsing.fitting.result import predict as outputs
from jaxsing.network.files import written_whole
from jaxsing.network.saving import read_model

_CODE = re.compile(r"^\s*(0\d|\+|\d{16})")  # Such as 007, which would not survive as a number.


def predict(
    model_path: Path, source: Source, inputs: list[str], output: Path | None, overwrite: bool
) -> None:
    """Write the table again, row for row, with a new column for each output."""
    path = _destination(output, source, overwrite)
    model, saved_inputs, targets = read_model(model_path)
    if getattr(model, "batch_shape", ()):
        raise ValueError(f"{model_path} holds a batch of networks; save one of them")
    inputs = inputs or saved_inputs or []
    if len(inputs) != model.inputs:
        known = f": {listed(saved_inputs)}" if saved_inputs else ", and no names for them"
        raise ValueError(
            f"{model_path} has {model.inputs} inputs{known}; give --input for each, in order"
        )
    table = Table(source, inputs)
    hint = "; if the names have changed, give --input for each input, in order"
    x, mark = table.numbers(table.find(inputs, hint))
    if totals := table.totals(x):
        print(f"Warning: {totals}, so its prediction may mean nothing", file=sys.stderr)

    y = outputs(model, x).reshape(len(x), -1)
    if (failed := table.rows[~np.isfinite(y).all(1)]).size:
        raise ValueError(f"{source.path}, row {failed[0] + 1}: the values overflow in the network")

    targets = targets or [f"output {index + 1}" for index in range(y.shape[1])]
    names = [_unused(f"predicted {target}", table) for target in targets]
    added = np.full((len(table.cells), len(names)), "", object)
    added[table.header] = names
    kept = table.cells[:, : table.width].copy()
    if path.suffix.lower() == ".xlsx":
        added[table.rows] = y
        if table.separator:
            kept[table.rows] = np.column_stack([_typed(c, mark) for c in kept[table.rows].T])
    else:
        added[table.rows] = [[repr(v).replace(".", MARKS[mark]) for v in row] for row in y.tolist()]
    separator = "\t" if path.suffix.lower() == ".tsv" else table.separator or ","
    with written_whole(path) as fresh:
        write_sheet(fresh, np.hstack([kept, added])[: table.rows[-1] + 1].tolist(), separator)
        refuse_to_replace(path, overwrite)
    print(f"Wrote {path}, with {listed([repr(name) for name in names])} for {len(x):,} rows")


def _destination(output: Path | None, source: Source, overwrite: bool) -> Path:
    default = Path("predictions.xlsx" if source.is_workbook else "predictions.csv")
    path = (output or default).expanduser()
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise ValueError(f"--output must end in .csv, .tsv, .txt or .xlsx, got {str(path)!r}")
    if path.exists() and source.path.exists() and path.samefile(source.path):
        raise ValueError(f"{path} is the table that is being read; choose another --output")
    refuse_to_replace(path, overwrite)
    check_writable(path, str(path))
    return path


def _unused(name: str, table: Table) -> str:
    names = itertools.chain([name], (f"{name} ({count})" for count in itertools.count(2)))
    return next(name for name in names if not table.matches(name))


def _typed(column: np.ndarray, mark: str) -> np.ndarray:
    """A column of a text file as a workbook should hold it: numbers, if that loses nothing."""
    values: list[Any] = [number(cell, mark) if cell.strip() else "" for cell in column]
    is_text = any(value and math.isnan(value) for value in values) or any(map(_CODE.match, column))
    return column if is_text else np.array(values, object)
