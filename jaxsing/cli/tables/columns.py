"""The inputs and the targets that a user picks from a table."""

import numpy as np

from jaxsing.cli.tables.sheets import Source
from jaxsing.cli.tables.table import Table, listed


def read_columns(
    source: Source, targets: list[str], inputs: list[str], ignored: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    """x, y and their names. By default every column that is not a target is an input."""
    if inputs and ignored:
        raise ValueError("--input and --ignore both choose the inputs; give only one")
    table = Table(source, [*targets, *inputs, *ignored])
    named = table.find([*targets, *inputs, *ignored])
    others = [column for column in table.names if column not in named]
    columns = named if inputs else named[: len(targets)] + others
    names = [table.names[column] for column in columns]
    if len(names) == len(targets):
        raise ValueError(f"{source.path} has no column left to be an input")
    table.find(names)  # `predict` must be able to tell them apart.
    values, _ = table.numbers(columns, "; if it is not a target, leave it out with --ignore")
    if unnamed := [table.names[c] for c in table.unnamed if c in others and not inputs]:
        raise ValueError(
            f"{source.path}, row {table.header + 1}: {unnamed[0]} has no name; "
            f"name it, or leave it out with --ignore '{unnamed[0]}'"
        )
    if totals := table.totals(values):
        raise ValueError(f"{totals}; delete it, or move it up if it is data")
    y, x = np.hsplit(values, [len(targets)])
    targets, inputs = names[: len(targets)], names[len(targets) :]
    first, last = table.rows[[0, -1]] + 1
    print(f"Read {len(x):,} rows, from row {first:,} to {last:,}. Inputs: {listed(inputs)}\n")
    return x, y, inputs, targets
