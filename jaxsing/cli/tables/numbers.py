"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from typing import Any

_SPACES = " \u00a0\u202f\u2009'’"  # These can only part thousands.
MARKS = {"point": ".", "comma": ","}


def _syntax(mark: str, other: str) -> tuple[re.Pattern, dict]:
    # pandas' own `thousands` drops the sign wherever it stands, so it would read 1,5 as 15.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+"
    pattern = rf"\s*[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?\s*"
    return re.compile(pattern), str.maketrans(f"{mark}−", ".-", other + _SPACES)


_SYNTAX = {"point": _syntax(".", ","), "comma": _syntax(",", ".")}


def number(cell: Any, mark: str) -> float:
    """The value of a cell with one of `MARKS`, or NaN if it has no finite value."""
    if not isinstance(cell, str):
        return float(cell) if type(cell) in (int, float) else math.nan
    pattern, plain = _SYNTAX[mark]
    value = float(cell.translate(plain)) if pattern.fullmatch(cell) else math.nan
    return value if math.isfinite(value) else math.nan


def is_number(cell: Any) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return any(not math.isnan(number(cell, mark)) for mark in MARKS)
