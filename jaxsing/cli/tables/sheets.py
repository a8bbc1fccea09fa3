"""Files to grids of cells, and back. pandas does the parsing."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from jaxsing.cli.tables.numbers import is_number
from jaxsing.network.memory import require_memory

_SEPARATORS = ["\t", ";", ",", "|"]  # A tie goes to the first, since a comma may be a decimal mark.
_SNIFFED_LINES = 40
_BYTES_IN_CELL = 100
_WORKBOOK_ROWS = 2**20


class Source(NamedTuple):
    """A file, and the options that say how to read it."""

    path: Path
    sheet: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None

    @property
    def is_workbook(self) -> bool:
        """Whether the file is named as a workbook is."""
        return self.path.suffix.lower() in (".xlsx", ".xlsm")


def read_sheets(source: Source) -> tuple[dict[str, np.ndarray], str | None]:
    """The cells of each sheet, empty rows too, and the separator. A workbook has none."""
    path, sheet, _, separator, encoding = source
    if not path.is_file() and not path.is_fifo():
        raise FileNotFoundError(f"there is no file {path}")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError(f"{path} is a kind of workbook that is not read; save it as xlsx or csv")
    if source.is_workbook:
        return _read_workbook(path, sheet), None
    if sheet is not None:
        raise ValueError(f"--sheet is for an xlsx workbook, and {path} is not one")
    text = _decode(path, encoding)
    separator = {"tab": "\t", r"\t": "\t"}.get(separator or "", separator) or _sniff(text)
    if len(separator) != 1:
        raise ValueError(f"--separator must be one character, or tab, got {separator!r}")
    # With enough names, pandas takes rows of any length, such as a title.
    width = 1 + max(line.count(separator) for line in text.split("\n"))
    require_memory(f"reading {path}", _BYTES_IN_CELL * width * text.count("\n"))
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(f'{path} may have a stray quote ("): {str(error).strip()}') from None
    return {"": frame.to_numpy()}, separator


def write_sheet(path: Path, rows: list[list[Any]], separator: str) -> None:
    """Write a workbook or a text file, in which no text can be taken for a formula."""
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, rows)
        return
    # Without a byte-order mark, Excel would take UTF-8 for the local encoding.
    is_ascii = all(str(cell).isascii() for row in rows for cell in row)
    with path.open("w", newline="", encoding="ascii" if is_ascii else "utf-8-sig") as file:
        csv.writer(file, delimiter=separator).writerows(map(_defused, row) for row in rows)


def _decode(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    if b"\0" in data and encoding is None and json.detect_encoding(data).startswith("utf-8"):
        raise ValueError(f"{path} has a NUL character, so it is not text; save it as csv or xlsx")
    try:
        # This goes by the byte-order mark, and otherwise gives UTF-8.
        return io.TextIOWrapper(io.BytesIO(data), encoding or json.detect_encoding(data)).read()
    except LookupError:
        raise ValueError(f"--encoding must be a name such as cp1252, got {encoding!r}") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text; name its encoding, as in --encoding cp1252"
        ) from None


def _sniff(text: str) -> str:
    # pandas would show this sniffer the first line alone, which may be a title.
    lines = [line for line in text.split("\n", _SNIFFED_LINES)[:_SNIFFED_LINES] if line.strip()]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    try:
        return sniffer.sniff("\n".join(lines[len(lines) // 2 :]), "".join(_SEPARATORS)).delimiter
    except csv.Error:
        return ","  # The format's own, which also serves for a single column.


def _read_workbook(path: Path, name: str | None) -> dict[str, np.ndarray]:
    try:
        # openpyxl warns of styles and extensions that it skips, which are not data.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, "openpyxl") as file:
            sheets = file.book.worksheets
            if name is None:
                return {one.title: _cells(one) for one in sheets if one.sheet_state == "visible"}
            for sheet in sheets:
                if sheet.title.casefold() == name.casefold():
                    return {sheet.title: _cells(sheet)}
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError) as error:
        raise ValueError(f"{path} is not an xlsx workbook, or is damaged: {error}") from None
    raise ValueError(f"{path} has no sheet {name!r}, only {[sheet.title for sheet in sheets]}")


def _cells(sheet: Any) -> np.ndarray:
    sheet.reset_dimensions()  # Some programs record too few rows, and the rest would be lost.
    # `ExcelFile.parse` would lose the text of an error, such as #DIV/0!.
    return pd.DataFrame(sheet.values, dtype=object).to_numpy(na_value="")


def _write_workbook(path: Path, rows: list[list[Any]]) -> None:
    import openpyxl  # type: ignore[import-untyped]
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE  # type: ignore[import-untyped]

    if len(rows) > _WORKBOOK_ROWS:
        raise ValueError(f"a workbook holds {_WORKBOOK_ROWS:,} rows; give --output a csv file")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = openpyxl.cell.WriteOnlyCell(
            sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value) or None
        )
        cell.data_type = "s" if value else "n"  # openpyxl takes a leading = for a formula.
        return cell

    for row in rows:
        sheet.append([typed(value) for value in row])
    book.save(path)


def _defused(cell: Any) -> Any:
    is_risky = isinstance(cell, str) and re.match(r"\s*(=|[-+@].)", cell, re.DOTALL)
    return f"'{cell}" if is_risky and not is_number(cell) else cell
