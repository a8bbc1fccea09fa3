"""Turn settings into the arguments of `flow` and `sweep`."""

from typing import Any

import numpy as np

import jaxsing as js
from jaxsing.cli.settings import STARTS, CommandSettings, FlowSettings, Network, SweepSettings
from jaxsing.network.memory import require_memory

_DEFAULT_GRID = {"w1": [-1.5, 1.5], "w2": [-1.5, 1.5]}
_DEFAULT_SIZE = 512


def teacher(settings: CommandSettings) -> js.MLP:
    """The chosen teacher, or the paper's."""
    return _network("teacher", settings.teacher, js.guo.teacher())


def student(settings: FlowSettings) -> js.MLP:
    """The chosen student, or Table 1's."""
    chosen, target = (
        _network("student", settings.student, js.guo.table_1_start()),
        teacher(settings),
    )
    if chosen.inputs != target.inputs:
        raise ValueError(
            f"the teacher has {target.inputs} inputs and the student has {chosen.inputs}; "
            "give --student-inner and --student-outer to match, or --random for a sweep"
        )
    return chosen


def starts(settings: SweepSettings) -> tuple[js.MLP, dict[str, np.ndarray] | None]:
    """The batch of starts, and the names and values of its axes if it is a map."""
    if len(chosen := [name for name in STARTS if getattr(settings, name) is not None]) > 1:
        raise ValueError(f"{' and '.join(chosen)} both choose the starts; give only one")
    if settings.random is not None:
        for name in ("student", "size"):
            if getattr(settings, name) is not None:
                raise ValueError(f"{name} has no effect on random starts; leave one of them out")
        target, draws = teacher(settings), settings.random.model_dump(exclude_none=True)
        return js.random_starts(**{"units": target.units, "inputs": target.inputs, **draws}), None
    if (plane := settings.plane) is not None:
        axes = _axes({"a": plane.a, "b": plane.b}, settings.size)
        origin = student(settings)
        corners = (_network(f"plane.{n}", getattr(plane, n), origin) for n in ("first", "second"))
        return js.plane(origin, *corners, **axes), axes
    base = student(settings)
    axes = _axes(_grid(settings, base), settings.size)
    return js.grid(base, **axes), axes


def varied(settings: SweepSettings) -> dict[str, np.ndarray]:
    """The lists for `scan`. Rates are spaced evenly on a logarithmic scale."""
    if "rate" in settings.vary and "rate" in settings.model_fields_set:
        raise ValueError("rate is both given and varied; leave one of them out")
    lists: dict[str, np.ndarray] = {}
    for name, (low, high, count) in settings.vary.items():
        if not (np.isfinite([low, high]).all() and (name != "rate" or min(low, high) > 0)):
            raise ValueError(f"the range of {name} must be finite and positive, got {[low, high]}")
        lists[name] = (np.geomspace if name == "rate" else np.linspace)(low, high, count)
    return lists


def options(settings: FlowSettings) -> dict[str, Any]:
    """The keyword arguments that `flow` and `sweep` share."""
    names = {"rule", "damping", "tol", "target_loss", "max_steps"}
    chosen = settings.model_dump(include=names, exclude_none=True)
    chosen["rate"] = settings.rate[0] if len(settings.rate) == 1 else tuple(settings.rate)
    if settings.solver not in (None, "Rodas5P"):
        chosen["solver"] = _solver(str(settings.solver))
    return chosen


def _network(name: str, weights: Network | None, default: js.MLP) -> js.MLP:
    given = {} if weights is None else weights.model_dump(exclude_none=True)
    try:
        return js.MLP(**{"inner": default.inner, "outer": default.outer, **given})
    except ValueError as error:
        raise ValueError(f"{name}.{error}") from None


def _grid(settings: SweepSettings, base: js.MLP) -> dict[str, list[float]]:
    if settings.rule != "bpwa":
        return _DEFAULT_GRID if settings.grid is None else settings.grid
    if settings.grid is None:
        inner = [name for name in js.weight_names(base) if name.startswith("J")]
        return dict.fromkeys(inner[-2:], _DEFAULT_GRID["w1"])
    if ignored := [name for name in settings.grid if name.startswith("w")]:
        raise ValueError(f"rule bpwa solves for {ignored[0]}; vary inner weights, such as J1_1")
    return settings.grid


def _axes(ranges: dict[str, list[float]], size: int | None) -> dict[str, np.ndarray]:
    size = size or _DEFAULT_SIZE
    require_memory(f"axes of {size:,} points", 100 * size * len(ranges))
    for name, ends in ranges.items():
        if not np.isfinite(ends).all():
            raise ValueError(f"the range of {name} must be finite, got {ends}")
    return {name: np.linspace(low, high, size) for name, (low, high) in ranges.items()}


def _solver(name: str) -> Any:
    import diffrax

    kind = getattr(diffrax, name, None)
    if isinstance(kind, type) and issubclass(kind, diffrax.AbstractSolver):
        try:
            return kind()
        except TypeError:
            pass  # It is abstract, or it needs arguments.
    raise ValueError(f"solver must name a diffrax solver, such as Tsit5 or Kvaerno5, got {name!r}")
