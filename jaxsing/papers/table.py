"""A table of results, ready to print or to save."""

from typing import NamedTuple


class Table(NamedTuple):
    """Cells of text, under a title and a header."""

    title: str
    header: list[str]
    rows: list[list[str]]
