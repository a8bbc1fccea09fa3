"""The tables that describe a sweep."""

import contextlib
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table

import jaxsing as js

_MOST_FAMILIES = 12
_MOST_SETTINGS = 60  # Rows of a scan's table.
_SCANNED = ("angle", "norm", "rate")


def print_outcomes(basins: js.Basins) -> None:
    """The share of each outcome, and of a scan's at each setting."""
    table = _table("Outcome", "Starts", "Share", "95% interval", "Attractors")
    for row in basins.share_table().query("count > 0").to_dict("records"):
        attractors = np.count_nonzero(basins.attractors.outcome == js.Outcome[row["outcome"]])
        table.add_row(row["outcome"], f"{row['count']:,}", *_share(row), f"{attractors or ''}")
    _print(table)
    along = [axis.name for axis in basins.axes if axis.name in _SCANNED]
    if along:
        shares = basins.share_table(along=along).pivot(index=along, columns="outcome")["share"]
        table = _table(", ".join(along), *shares.columns)
        for setting, row in shares[:: -(-len(shares) // _MOST_SETTINGS)].iterrows():
            values = ", ".join(f"{value:.4g}" for value in np.atleast_1d(setting))
            table.add_row(values, *(f"{share:.2%}" for share in row))
        _print(table)


def print_summary(basins: js.Basins) -> None:
    """All that `jaxsing show` says."""
    axes = " × ".join(f"{len(axis.values):,} {axis.name}" for axis in basins.axes)
    settings = ", ".join(f"{name} {_text(value)}" for name, value in basins.settings.items())
    print(f"{basins.size:,} starts ({axes or 'one'}), of {basins.starts.units} units\n{settings}\n")
    if extras := basins.task[0].extras():
        print(f"With {', '.join(extras)}\n")
    if not basins.finished:
        done = basins.size - basins.counts().get(js.Outcome.PENDING, 0)
        print(f"UNFINISHED: {done:,} starts are done. The same sweep resumes it.\n")
    print_outcomes(basins)
    if not basins.finished:
        return
    if len(basins.attractors) and not basins.teacher_shape:
        try:
            _print_families(basins)
        except ValueError as error:
            print(f"No table of attractors: {error}\n")
    table = _table("Arrived", "By the time", "95% interval")
    for row in basins.hitting_quantiles().to_dict("records"):
        interval = f"{row['low']:.4g} to {row['high']:.4g}"
        table.add_row(f"{row['quantile']:.0%}", f"{row['time']:.4g}", interval)
    _print(table)
    with contextlib.suppress(ValueError):  # Only a map with a boundary has these.
        entropy, fit = js.basin_entropy(basins), js.uncertainty_exponent(basins)
        print(
            f"Basin entropy {entropy.entropy:.3f}, and {entropy.boundary_entropy:.3f} on boundaries"
        )
        print(f"Uncertainty exponent {fit.exponent:.3f} ± {fit.error:.3f}")


def _print_families(basins: js.Basins) -> None:
    table = _table("Family", "Copies", "Share", "95% interval", "Loss", "Singularity")
    for row in basins.attractor_table("family", largest=_MOST_FAMILIES).to_dict("records"):
        name, loss = f"{row['family']} {row['outcome']}", f"{row['loss']:.9g}"
        table.add_row(name, str(row["copies"]), *_share(row), loss, row["singularity"])
    if (more := basins.attractors.family.max() + 1 - _MOST_FAMILIES) > 0:
        table.add_row(f"{more:,} more")
    _print(table)


def _table(first: str, *others: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in others), box=None)


def _share(row: dict) -> tuple[str, str]:
    return f"{row['share']:.2%}", f"{row['low']:.2%} to {row['high']:.2%}"


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _print(table: Table) -> None:
    Console(markup=False).print(table, "")
