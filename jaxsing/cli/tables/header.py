"""Where a table is: the sheet and the row that have the names that are wanted."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsing.cli.tables.numbers import is_number

_HEADER_WITHIN = 100  # Rows that are not empty.


class Located(NamedTuple):
    """The cells of a sheet, which of them are not empty, and the row of its header."""

    cells: np.ndarray
    filled: np.ndarray
    header: int


def key(name: Any) -> str:
    """A name without its letter case, its spare spaces and its choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def locate(path: Path, sheets: dict[str, np.ndarray], wanted: Sequence[str]) -> Located:
    """The header is the row with most of the `wanted` names, and then with most other text."""
    keys = set(map(key, wanted))

    def likeness(cells: np.ndarray) -> tuple[int, int]:
        names = [name for name in map(key, cells) if name]
        return len(keys.intersection(names)), sum(not is_number(name) for name in names)

    found, matches = {}, {}
    for title, cells in sheets.items():
        filled = np.vectorize(lambda cell: bool(str(cell).strip()), otypes=[bool])(cells)
        if rows := np.flatnonzero(filled.any(1))[:_HEADER_WITHIN].tolist():
            scores = [likeness(cells[row]) for row in rows]
            found[title] = Located(cells, filled, rows[scores.index(max(scores))])
            matches[title] = max(scores)[0]
    if not found:
        raise ValueError(f"{path} is empty")
    best = [title for title in found if matches[title] == max(matches.values())]
    if len(best) > 1:
        raise ValueError(f"{path} has several sheets, {best}; choose one with --sheet")
    return found[best[0]]
