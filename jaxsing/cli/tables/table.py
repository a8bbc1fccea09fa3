"""The named columns of a sheet. Each error gives the row and the column as the user sees them."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from jaxsing.cli.tables.header import key, locate
from jaxsing.cli.tables.numbers import MARKS, is_number, number
from jaxsing.cli.tables.sheets import Source, read_sheets

_SAMPLED_ROWS = 100
_MOST_LISTED = 20
_LARGEST = 1e100  # As in `fit`, whose message would not give the user's row.


class Table:
    """The header of a sheet, and the rows below it that are not empty. Both count from 0."""

    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        self.path, self._decimal = source.path, source.decimal
        sheets, self.separator = read_sheets(source)
        self.cells, filled, self.header = locate(self.path, sheets, wanted)
        used = np.flatnonzero(filled.any(1))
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
            self._columns.setdefault(key(name), []).append(column)

    def matches(self, name: str) -> list[int]:
        """The columns of that name. Letter case counts only if it tells two of them apart."""
        found = self._columns.get(key(name), [])
        return [column for column in found if self.names[column] == name.strip()] or found

    def find(self, names: Sequence[str], hint: str = "") -> list[int]:
        """One column for each name. `hint` ends the message if there is none."""
        place = f"{self.path}, row {self.header + 1}"
        found: list[int] = []
        is_whole = len(self.names) == 1
        if self.separator and (is_whole or re.search("[,;\t]", "".join(self.cells[self.header]))):
            hint += f"; if {self.separator!r} does not part the columns, give --separator"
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
        self._check_title(columns)
        cells = self.cells[self.rows[:, None], columns]
        marks = [self._decimal] if self._decimal else list(MARKS)
        if len(marks) > 1 and self.separator == "," and not any("," in cell for cell in cells.flat):
            marks = ["point"]  # Where commas part the columns, 1.234 is not a thousand.
        readings = {mark: values for mark in marks if (values := _read(cells, mark)) is not None}
        if not readings:
            raise ValueError(self._fault(cells, columns, marks, hint))
        if len(readings) > 1 and (differ := readings["point"] != readings["comma"]).any():
            at = tuple(np.argwhere(differ)[0])
            raise ValueError(
                f"{self._place(at[0], columns[at[1]])}: {cells[at]!r} could be "
                f"{readings['point'][at]:g} or {readings['comma'][at]:g}; "
                "give --decimal point or --decimal comma"
            )
        # Whole numbers suit either mark, so then the other columns choose.
        sample = self.cells[self.rows[:_SAMPLED_ROWS]]
        mark = min(readings, key=lambda mark: _unread(sample, mark).sum())
        if (huge := np.argwhere(np.abs(readings[mark]) > _LARGEST)).size:
            row, column = huge[0]
            place = self._place(row, columns[column])
            raise ValueError(f"{place}: {cells[row, column]} is beyond the limit of {_LARGEST:g}")
        return readings[mark], mark

    def totals(self, values: np.ndarray) -> str | None:
        """A remark if the last row of `values` is the sum of the others in every column."""
        above, last = values[:-1], values[-1]
        is_sum = np.isclose(above.sum(0), last, rtol=1e-4, atol=0)
        # In a truth table, or a column of zeros, such a sum is chance.
        if is_sum.all() and np.count_nonzero(above, axis=0).max() > 3:
            return f"{self.path}, row {self.rows[-1] + 1} holds the totals of the rows above it"
        return None

    def _check_title(self, columns: list[int]) -> None:
        for row, cells in enumerate(self.cells[: self.header, columns], 1):
            if len(columns) > 1 and all(map(is_number, cells)):
                raise ValueError(
                    f"{self.path}, row {row} has data, but the header is row {self.header + 1}; "
                    "keep one table, with its header on top"
                )

    def _check_shape(self) -> None:
        if not len(self.rows):
            raise ValueError(f"{self.path} has no rows below its header, row {self.header + 1}")
        if self.separator is None:
            return
        last = np.flatnonzero(self._filled[self.header])[-1]
        # A separator within a value moves the rest of its row into the wrong columns.
        if (long := self.rows[self._filled[self.rows, last + 1 :].any(1)]).size:
            raise ValueError(
                f"{self.path}, row {long[0] + 1} has more values than row {self.header + 1} has "
                f"names; name every column, and put quotes around a value that has "
                f"{self.separator!r} in it, or give --separator"
            )
        # Two stray quotes, such as ditto marks, make one cell of all the rows between them.
        for index, cell in enumerate(self.cells.flat):
            if "\n" in cell and cell.count(self.separator) >= max(last, 1):
                pieces = re.split(f"[\n{re.escape(self.separator)}]", cell)
                if any(map(is_number, pieces)):
                    raise ValueError(
                        f"{self.path}, row {index // self.cells.shape[1] + 1}: a value runs on "
                        'into the next rows; look for a stray quote (")'
                    )

    def _fault(self, cells: np.ndarray, columns: list[int], marks: list[str], hint: str) -> str:
        bad, mark = min(((_unread(cells, m), m) for m in marks), key=lambda pair: pair[0].sum())
        row, column = np.argwhere(bad)[0]
        cell = cells[row, column]
        text = str(cell).strip()
        fault = f"{text!r:.60} is not a number" if text else "the value is missing"
        if is_number(cell):
            fault += f" with a decimal {mark}; write all numbers alike, or give --decimal"
        elif bad[:, column].all():
            fault += f", and the column has no numbers{hint}"
        elif bad.sum() > 1:
            fault += f" (the first of {bad.sum():,} such cells)"
        return f"{self._place(row, columns[column])}: {fault}"

    def _place(self, row: int, column: int) -> str:
        return f"{self.path}, row {self.rows[row] + 1}, column {self.names[column]!r}"


def listed(names: Sequence[str]) -> str:
    """Names for a message, without all of a long list."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _read(cells: np.ndarray, mark: str) -> np.ndarray | None:
    # The wrong mark usually fails in the first row, so stop there.
    values = (number(cell, mark) for cell in cells.flat)
    read = np.fromiter(itertools.takewhile(math.isfinite, values), float)
    return read.reshape(cells.shape) if read.size == cells.size else None


def _unread(cells: np.ndarray, mark: str) -> np.ndarray:
    return np.isnan([number(cell, mark) for cell in cells.flat]).reshape(cells.shape)
