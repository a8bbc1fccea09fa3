"""The named columns of a sheet. Each error gives the row and the column as the user sees them."""

import itertools
import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsing.cli.tables.numbers import MARKS, is_number, number
from jaxsing.cli.tables.sheets import Source, read_sheet

_HEADER_WITHIN = 100  # Rows.
_MOST_LISTED = 20


class Table:
    """The header of a sheet, and the rows below it that are not empty.

    The header is the row that has most of the `wanted` names. `rows` and `header` count from 0.
    """

    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        self.path, self._decimal = source.path, source.decimal
        self.cells, self.separator = read_sheet(source)
        filled = np.vectorize(lambda cell: bool(str(cell).strip()), otypes=[bool])(self.cells)
        if not filled.any():
            raise ValueError(f"{self.path} is empty")
        keys, used = {_key(name) for name in wanted}, np.flatnonzero(filled.any(1))

        def likeness(row: int) -> tuple[int, int]:
            cells = self.cells[row, filled[row]]
            return len(keys & set(map(_key, cells))), sum(not is_number(cell) for cell in cells)

        self.header = int(max(used[:_HEADER_WITHIN], key=likeness))
        self.rows = used[used > self.header]
        self.names = {
            int(column): " ".join(str(self.cells[self.header, column]).split())
            for column in np.flatnonzero(filled[self.header :].any(0))
        }
        self.unnamed = [column for column, name in self.names.items() if not name]
        self.names |= {column: f"column {column + 1}" for column in self.unnamed}
        self.width = 1 + int(np.flatnonzero(filled.any(0))[-1])
        self._filled = filled
        self._columns: dict[str, list[int]] = {}
        for column, name in self.names.items():
            self._columns.setdefault(_key(name), []).append(column)

    def matches(self, name: str) -> list[int]:
        """The columns of that name. Letter case counts only if it tells two of them apart."""
        found = self._columns.get(_key(name), [])
        return [column for column in found if self.names[column] == name.strip()] or found

    def find(self, names: Sequence[str], hint: str = "") -> list[int]:
        """One column for each name. `hint` ends the message if there is none."""
        place = f"{self.path}, row {self.header + 1}"
        found: list[int] = []
        if len(self.names) == 1 and self.separator:
            hint = "; if that is several names, give --separator"
        for name in names:
            if not (columns := self.matches(name)):
                known = listed([repr(name) for name in self.names.values()])
                raise ValueError(f"{place}: there is no column {name!r}, only {known}{hint}")
            if len(columns) > 1:
                first, second = (column + 1 for column in columns[:2])
                raise ValueError(f"{place}: columns {first} and {second} are both named {name!r}")
            if columns[0] in found:
                raise ValueError(f"{place}: column {self.names[columns[0]]!r} is asked for twice")
            found += columns
        return found

    def numbers(self, columns: list[int], hint: str = "") -> tuple[np.ndarray, str]:
        """The values in `columns`, and their decimal mark. `hint` is for a column with none."""
        self._check_shape()
        cells = self.cells[np.ix_(self.rows, columns)]
        marks = [self._decimal] if self._decimal else list(MARKS)
        if len(marks) > 1 and self.separator == "," and not any("," in cell for cell in cells.flat):
            marks = ["point"]  # Where commas part the columns, 1.234 is not a thousand.
        readings = {mark: values for mark in marks if (values := _read(cells, mark)) is not None}
        if not readings:
            raise ValueError(self._fault(cells, columns, marks, hint))
        if len(readings) > 1 and (differ := np.argwhere(readings["point"] != readings["comma"])).size:
            at = tuple(differ[0])
            raise ValueError(
                f"{self._place(at[0], columns[at[1]])}: {cells[at]!r} could be "
                f"{readings['point'][at]:g} or {readings['comma'][at]:g}; "
                "give --decimal point or --decimal comma"
            )
        # Whole numbers suit either mark, so then the other columns choose.
        sample = self.cells[self.rows[:_HEADER_WITHIN]]
        mark = min(readings, key=lambda mark: _unread(sample, mark).sum())
        return readings[mark], mark

    def refuse_totals(self, values: np.ndarray) -> None:
        """Stop if the last row of `values` is the sum of the others in every column."""
        above, last = values[:-1], values[-1]
        is_sum = np.isclose(above.sum(0), last, rtol=1e-3, atol=0)
        # In a truth table, or a column of zeros, such a sum is chance.
        if is_sum.all() and np.count_nonzero(above, axis=0).max() > 3:
            raise ValueError(
                f"{self.path}, row {self.rows[-1] + 1} holds the totals of the rows above it; "
                "delete it, or move it up if it is data"
            )

    def _check_shape(self) -> None:
        if not len(self.rows):
            raise ValueError(f"{self.path} has no rows below its header, row {self.header + 1}")
        last = np.flatnonzero(self._filled[self.header])[-1]
        # A separator within a value moves the rest of its row into the wrong columns.
        if self.separator and (long := self.rows[self._filled[self.rows, last + 1 :].any(1)]).size:
            raise ValueError(
                f"{self.path}, row {long[0] + 1} has more values than row {self.header + 1} has "
                f"names; name every column, and put quotes around a value that has "
                f"{self.separator!r} in it, or give --separator"
            )

    def _fault(self, cells: np.ndarray, columns: list[int], marks: list[str], hint: str) -> str:
        bad, mark = min(((_unread(cells, m), m) for m in marks), key=lambda pair: pair[0].sum())
        row, column = np.argwhere(bad)[0]
        cell = cells[row, column]
        fault = f"{str(cell)!r:.60} is not a number" if str(cell).strip() else "the value is missing"
        if is_number(cell):
            fault += f" with a decimal {mark}; write all numbers alike, or give --decimal"
        elif bad[:, column].all():
            fault += f", and the column has no numbers{hint}"
        elif bad.sum() > 1:
            fault += f" ({bad.sum():,} cells in {bad.any(1).sum():,} rows are not numbers)"
        return f"{self._place(row, columns[column])}: {fault}"

    def _place(self, row: int, column: int) -> str:
        return f"{self.path}, row {self.rows[row] + 1}, column {self.names[column]!r}"


def listed(names: Sequence[str]) -> str:
    """Names for a message, without all of a long list."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _key(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _read(cells: np.ndarray, mark: str) -> np.ndarray | None:
    # The wrong mark usually fails in the first row, so stop there.
    values = (number(cell, mark) for cell in cells.flat)
    read = np.fromiter(itertools.takewhile(math.isfinite, values), float)
    return read.reshape(cells.shape) if read.size == cells.size else None


def _unread(cells: np.ndarray, mark: str) -> np.ndarray:
    return np.isnan([number(cell, mark) for cell in cells.flat]).reshape(cells.shape)
