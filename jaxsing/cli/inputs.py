"""Turn settings into the arguments of `flow` and `sweep`."""

from typing import Any

import numpy as np

import jaxsing as js
from jaxsing.cli.settings import STARTS, CommandSettings, FlowSettings, Network, SweepSettings
from jaxsing.network.activations import function_of
from jaxsing.network.memory import require_memory
from jaxsing.network.order import layers_of

_DEFAULT_GRID = {"w1": [-1.5, 1.5], "w2": [-1.5, 1.5]}
_DEFAULT_SIZE = 512
_UNITS_FOR_DATA = 2


def teacher(settings: CommandSettings) -> Any:
    """The chosen teacher or data set, or else the paper's teacher."""
    if not isinstance(settings, FlowSettings):
        return _network("teacher", settings.teacher, js.guo.teacher())
    if (data := settings.data) is None:
        return _network("teacher", settings.teacher, js.guo.teacher(), settings.activation)
    if settings.teacher is not None:
        raise ValueError("teacher and data both say what to learn; give only one")
    # Not above, because pandas is slow to load.
    from jaxsing.cli.tables.columns import read_columns
    from jaxsing.cli.tables.sheets import Source

    source = Source(data.file.expanduser(), data.sheet, data.decimal, data.separator, data.encoding)
    x, y, *_ = read_columns(source, data.target, data.input, data.ignore)
    return x, y[:, 0] if y.shape[1] == 1 else y


def student(settings: FlowSettings, target: Any) -> js.MLP:
    """The chosen student, or Table 1's. Biases that are not given begin at zero."""
    chosen = _network("student", settings.student, js.guo.table_1_start(), settings.activation)
    if chosen.inputs != _sizes(target)["inputs"]:
        learned, inputs = "teacher" if settings.data is None else "data", _sizes(target)["inputs"]
        raise ValueError(
            f"the {learned} has {inputs} inputs and the student has {chosen.inputs}; "
            "give --student-inner and --student-outer to match, or --random for a sweep"
        )
    if not settings.biases:
        return chosen
    zeros = {"inner_bias": np.zeros(chosen.units), "outer_bias": np.zeros(chosen.output_shape)}
    return js.MLP(**zeros | layers_of(chosen), activation=chosen.activation)


def starts(settings: SweepSettings, target: Any) -> tuple[js.MLP, dict[str, np.ndarray] | None]:
    """The batch of starts, and the names and values of its axes if it is a map."""
    if len(chosen := [name for name in STARTS if getattr(settings, name) is not None]) > 1:
        raise ValueError(f"{' and '.join(chosen)} both choose the starts; give only one")
    if settings.random is not None:
        for name in ("student", "size"):
            if getattr(settings, name) is not None:
                raise ValueError(f"{name} has no effect on random starts; leave one of them out")
        kind: dict[str, Any] = {"inner_bias": settings.biases, "outer_bias": settings.biases}
        draws = _sizes(target) | kind | settings.random.model_dump(exclude_none=True)
        return js.random_starts(**draws, activation=settings.activation or "erf"), None
    if (plane := settings.plane) is not None:
        axes = _axes({"a": plane.a, "b": plane.b}, settings.size)
        origin = student(settings, target)
        corners = (_network(f"plane.{n}", getattr(plane, n), origin) for n in ("first", "second"))
        return js.plane(origin, *corners, **axes), axes
    base = student(settings, target)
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
        if low == high and count > 1:
            raise ValueError(f"the range of {name} must have two different ends, got {low:g}")
        lists[name] = (np.geomspace if name == "rate" else np.linspace)(low, high, count)
    return lists


def options(settings: FlowSettings) -> dict[str, Any]:
    """The keyword arguments that `flow` and `sweep` share."""
    names = {"rule", "damping", "tol", "target_loss", "max_steps", "covariance", "weight_decay"}
    chosen = settings.model_dump(include=names, exclude_none=True)
    chosen["rate"] = settings.rate[0] if len(settings.rate) == 1 else tuple(settings.rate)
    if settings.solver not in (None, "Rodas5P"):
        chosen["solver"] = _solver(str(settings.solver))
    return chosen


def _network(
    name: str, weights: Network | None, default: js.MLP, activation: str | None = None
) -> js.MLP:
    given = {} if weights is None else weights.model_dump(exclude_none=True)
    function_of("activation", own := activation or default.activation)
    try:
        return js.MLP(**layers_of(default) | {"activation": own} | given)
    except ValueError as error:
        raise ValueError(f"{name}.{error}") from None


def _sizes(target: Any) -> dict[str, Any]:
    """Those of a student that fits a teacher or a data set."""
    if isinstance(target, js.MLP):
        units, inputs, outputs = target.units, target.inputs, target.output_shape
    else:
        units, inputs, outputs = _UNITS_FOR_DATA, target[0].shape[1], target[1].shape[1:]
    return {"units": units, "inputs": inputs, "outputs": outputs[0] if outputs else None}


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
