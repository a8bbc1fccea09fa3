"""A command's settings, from a TOML file and from options. Both have the same names."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_no_booleans)]
Count = Annotated[int, BeforeValidator(_no_booleans)]
Range = Annotated[list[Number], Field(min_length=2, max_length=2)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Network(_Table):
    """The weights of a network. A layer that is left out keeps its default."""

    inner: list[list[Number]] | None = None
    outer: list[Number] | None = None


class Random(_Table):
    """Random starts. The fields are those of `random_starts`."""

    count: Count
    units: Count | None = None
    seed: Count = 0
    distribution: str = "uniform"
    scale: Number = 1.0


class Plane(_Table):
    """The plane through the student and two others."""

    first: Network
    second: Network
    a: Range = [-0.5, 1.5]
    b: Range = [-0.5, 1.5]


class CommandSettings(_Table):
    """`None` leaves a setting at the default of the function that is called."""

    teacher: Network | None = None


class VerifySettings(CommandSettings):
    """The other fields are those of `verify_closed_forms`."""

    units: Count | None = None
    points: Count | None = None
    seed: Count | None = None
    tol: Number | None = None


class FlowSettings(CommandSettings):
    """The settings of one run."""

    student: Network | None = None
    t_end: Number | None = None
    rule: str | None = None
    damping: Number | None = None
    rate: Annotated[
        list[Number],
        BeforeValidator(lambda rate: rate if isinstance(rate, list) else [rate]),
        Field(min_length=1, max_length=2),
    ] = [1.0]
    tol: Number | None = None
    solver: str | None = None
    target_loss: Number | None = None
    max_steps: Count | None = None
    output: str = "flow"


class SweepSettings(FlowSettings):
    """At most one of `grid`, `plane` and `random` chooses the starts."""

    grid: dict[str, Range] | None = None
    plane: Plane | None = None
    random: Random | None = None
    size: Annotated[Count, Field(ge=1)] | None = None
    vary: dict[
        Literal["angle", "norm", "rate"],
        tuple[Number, Number, Annotated[Count, Field(ge=1, le=10**6)]],
    ] = {}
    scheduler: str | None = None
    output: str = "basins"


Settings = TypeVar("Settings", bound=CommandSettings)
STARTS = ("grid", "plane", "random")
_RANGES = {"grid": "w1=-1.5:1.5", "vary": "angle=0:3:25"}


def read(kind: type[Settings], options: dict[str, Any]) -> Settings:
    """Lay the options that were given over the file, and check the result."""
    given = {name: value for name, value in options.items() if value not in (None, (), [])}
    given.pop("overwrite", None)
    values = _read_file(Path(given.pop("file"))) if "file" in given else {}
    if chosen := given.keys() & STARTS:
        values = {key: value for key, value in values.items() if key not in set(STARTS) - chosen}
    for name, value in given.items():
        if name.endswith(("_inner", "_outer")):
            _set(values, *name.split("_"), value=_parse_list(name, value))
        elif name in ("random", "units", "scale", "seed") and kind is SweepSettings:
            _set(values, "random", "count" if name == "random" else name, value=value)
        elif name in _RANGES:
            values[name] = _parse_ranges(name, value)
        else:
            values[name] = value.strip("[]()").split(",") if name == "rate" else value
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise ValueError(_describe(error)) from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8, as TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def _set(values: dict[str, Any], table: str, key: str, *, value: Any) -> None:
    # Anything but a table is left for validation to report.
    if isinstance(values.setdefault(table, {}), dict):
        values[table][key] = value


def _parse_list(name: str, text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        example = "[[0.2, -0.5], [0.7, 0.4]]" if name.endswith("inner") else "[0.5, 0.3]"
        option = name.replace("_", "-")
        raise ValueError(f"--{option} must be a list such as '{example}', got {text!r}") from None


def _parse_ranges(option: str, axes: list[str]) -> dict[str, list[str]]:
    ranges: dict[str, list[str]] = {}
    for axis in axes:
        name, _, ends = (part.strip() for part in axis.partition("="))
        if ends.count(":") != _RANGES[option].count(":"):
            raise ValueError(f"--{option} must look like {_RANGES[option]}, got {axis!r}")
        if name in ranges:
            raise ValueError(f"--{option} names {name} twice")
        ranges[name] = ends.split(":")
    return ranges


def _describe(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and is the better clue.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = "".join(
        f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"] if p != "[key]"
    ).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"unknown setting {place!r}"
    if fault["type"] == "missing":
        return f"{place} is missing" + (
            "; give it with --random" if place == "random.count" else ""
        )
    return f"{place}: {fault['msg'].removeprefix('Value error, ')} (got {fault['input']!r:.80})"
