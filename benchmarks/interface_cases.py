"""A case for each public function and method. To add one, add a line to `_CALLS`.

A case is a function whose parameters name those of `interface_inputs.py`, which are made before
the clock starts. One that is itself such a function keeps its result for the later cases. The name
up to any comma is what the case covers.
"""

import inspect
import uuid
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import interface_inputs as given
import numpy as np
from interface_inputs import INPUTS, UNITS

import jaxsing as js
import jaxsing.sklearn


class Size(NamedTuple):
    """What the large input has ten times as much of."""

    small: str
    need: float  # The growth of the job's own work.
    # The other sizes that should need no compilation: all, those within 1%, or none.
    shares_code: Literal["all", "near", "none"]


class Case(NamedTuple):
    """One row of the table. With no size, it has only a first and a warm call."""

    name: str
    size: Size | None
    call: Callable[..., Any]


UNIT_LIST = Size("6 units", 10, "none")
UNIT_PAIRS = Size("6 units", 100, "none")
ROWS = Size("1,000 rows", 10, "none")
VALUES = Size("100 values", 10, "none")
T_END = Size("t_end 5,000", 10, "all")
RECORDS = Size("400 records", 10, "none")
STARTS = Size("10,000 starts", 10, "all")
SCANNED = Size("5 × 200 starts", 10, "all")
PIXELS = Size("100² pixels", 10, "all")
SEARCH = Size("256 starts", 10, "all")
POINTS = Size("32 points", 10, "none")
LAW = Size("default t_end", 10, "all")
STEPS = Size("100,000 steps", 10, "all")
RUNS = Size("50 runs", 10, "near")
TALL = Size("500 inputs", 10, "all")
TABLE = Size("300 rows", 10, "near")

_CALLS: dict[Size | None, dict[str, Callable[..., Any]]] = {
    UNIT_LIST: {
        "MLP": lambda arrays: js.MLP(*arrays),
        "DeepMLP": lambda arrays, deep: js.DeepMLP(
            [(arrays[0], None), (arrays[0].T, None)], deep.top
        ),
        "flatten": lambda wide_student: js.flatten(wide_student),
        "unflatten": lambda vector, wide_student: js.unflatten(vector, wide_student),
        "weight_names": lambda wide_student: js.weight_names(wide_student),
        "save, a network": lambda wide_student, folder: js.save(_new(folder), wide_student),
        "load": lambda model_file: js.load(model_file),
        "split": lambda wide_student: js.split(wide_student, z=0.3),
        "Coordinates.student": lambda xi: xi.student,
        "Coordinates.replace": lambda xi: xi.replace(z=0.3),
        "Coordinates.expanded_output": lambda xi, arrays: xi.expanded_output(arrays[0][:6]),
    },
    UNIT_PAIRS: {
        "loss": lambda wide_student, wide_teacher: js.loss(wide_student, wide_teacher),
        "gradient": lambda wide_student, wide_teacher: js.gradient(wide_student, wide_teacher),
        "hessian": lambda wide_student, wide_teacher: js.hessian(wide_student, wide_teacher),
        "fisher": lambda wide_student: js.fisher(wide_student),
        "diagnose": given.unit_report,
        "merge": lambda wide_student: js.merge(wide_student),
        "coordinates": given.xi,
        "Coordinates.T": lambda xi: xi.T,
        "Coordinates.force": lambda xi, wide_teacher: xi.force(wide_teacher),
        "Coordinates.velocity": lambda xi, wide_teacher: xi.velocity(wide_teacher),
        "Coordinates.expanded_force": lambda xi, wide_teacher: xi.expanded_force(wide_teacher),
    },
    # Its matrix has a row and a column for each pair of units.
    Size("3 units", 10_000, "none"): {"largest_rate": lambda committee: js.largest_rate(committee)},
    ROWS: {
        "MLP.__call__": lambda student, x: student(x),
        "DeepMLP.__call__": lambda deep, x: deep(x),
        "I1": lambda x: js.I1(x, x[::-1]),
        "I2": lambda x: js.I2(x, x[::-1]),
        "loss, on data": lambda student, x: js.loss(student, (x, x[:, 0])),
    },
    ROWS._replace(shares_code="near"): {
        "samples": lambda teacher, x, seed: js.samples(teacher, len(x), noise=0.1, seed=seed),
        "diagnose, on data": lambda student, x: js.diagnose(student, x),
        "plot.distribution": lambda x: js.plot.distribution(x[:, 0]),
        "plot.predicted_against_true": lambda x: js.plot.predicted_against_true(x[:, 0], x[:, 1]),
    },
    T_END: {
        "flow": given.run,
        "Run.outcome": lambda run: run.outcome,
        "Run.hitting_time": lambda run: run.hitting_time,
        "plateaus": given.report,
        "plot.plateau_marks": lambda report: js.plot.plateau_marks(report),
        "save, a run": lambda run, folder: js.save(_new(folder), run),
    },
    RECORDS: {
        "flow, records": given.dense_run,
        "Run.at": lambda dense_run: dense_run.at(123.4),
        "Run.fisher_spectrum": lambda dense_run: dense_run.fisher_spectrum,
        "plot.loss_curve": lambda dense_run: js.plot.loss_curve(dense_run),
        "plot.weight_curves": lambda dense_run: js.plot.weight_curves(dense_run),
        "plot.fisher_spectrum": lambda dense_run: js.plot.fisher_spectrum(dense_run),
        "plot.h_z_path": lambda dense_run: js.plot.h_z_path(dense_run),
    },
    STARTS: {
        "random_starts": lambda seed, scale: np.asarray(given.starts(seed, scale).inner),
        "sweep": given.basins,
        "Basins.final": given.finals,
        "Basins.blocks": lambda basins: list(basins.blocks("outcome")),
        "Basins.counts": lambda basins: basins.counts(),
        "Basins.shares": lambda basins: basins.shares(),
        "Basins.share_table": lambda basins: basins.share_table("family"),
        "Basins.attractor_table": lambda basins: basins.attractor_table(),
        "Basins.hitting_quantiles": lambda basins: basins.hitting_quantiles(),
        "Basins.survival": lambda basins: basins.survival(),
        "to_xarray": lambda basins: js.to_xarray(basins),
        "save, a sweep": lambda basins, folder: js.save(_new(folder), basins),
        "load_basins": lambda store: js.load_basins(store),
        "open_basins": lambda store: js.open_basins(store).counts(),
    },
    STARTS._replace(shares_code="none"): {
        "MLP.__getitem__": lambda finals: finals[17],
    },
    Size("200 starts", 10, "all"): {"sweep, 3 units": given.trio_basins},
    SCANNED: {
        "scan": given.scanned,
        "Basins.plot, a scan": lambda scanned: scanned.plot(),
    },
    PIXELS: {
        "grid": lambda duo_student, side: np.asarray(given.pixels(duo_student, side).inner),
        "plane": lambda student, teacher, side: np.asarray(_plane(student, teacher, side).inner),
        "refine": given.refined,
        "RefinedMap.labelled": lambda refined: refined.labelled(),
        "basin_entropy": given.entropy,
        "uncertainty_exponent": given.uncertainty,
    },
    SEARCH: {"best_student": given.best},
    Size("5 inputs", 1000, "none"): {"singular_line": lambda embedded: js.singular_line(*embedded)},
    VALUES: {
        "vary_teacher": lambda teacher, values: js.vary_teacher(teacher, angle=values),
        "SingularLine.coordinates": lambda line, values: line.coordinates(values),
        "SingularLine.student": lambda line, values: line.student(values),
        "SingularLine.spectrum": lambda line, values: line.spectrum(values),
        "SingularLine.force": lambda line, values: line.force(values, 0.01),
        "SingularLine.curve": lambda line, values: line.curve(values),
    },
    LAW: {
        "reduced_flow": given.reduced,
        "ReducedRun.curve": lambda reduced, values: reduced.curve(values),
    },
    POINTS: {
        "verify": given.verification,
        "verify_closed_forms": lambda teacher, scale: js.verify_closed_forms(
            teacher, points=int(32 * scale)
        ),
    },
    Size("10 frames", 10, "all"): {
        "Run.animate": lambda run, folder, scale: _film(run, folder, scale),
        "Training.animate": lambda training, folder, scale: _film(training, folder, scale),
    },
    Size("32² pixels", 10, "all"): {
        "Explorer": lambda duo_student, duo_teacher, scale: _explore(
            duo_student, duo_teacher, scale
        )
    },
    STEPS: {
        "sgd": given.training,
        "plateaus, of sgd": lambda training: js.plateaus(training),
    },
    RUNS: {
        "sgd, runs": given.trainings,
        "Training.students": lambda trainings: trainings.students,
        "Training.training_error": lambda trainings: trainings.training_error,
        "plot.training_error_curve": lambda trainings: js.plot.training_error_curve(trainings),
        "plot.h_curve": lambda trainings: js.plot.h_curve(trainings),
    },
    TALL: {
        "order_parameters": given.order,
        "OrderParameters": lambda order: js.OrderParameters(
            order.Q, order.R, order.T, inputs=order.inputs
        ),
    },
    TALL._replace(need=1): {
        "saad_solla": given.online,
        "plot.order_curves": lambda online: js.plot.order_curves(online),
    },
    TABLE: {
        "fit": given.fitted,
        "Fit.predict": lambda fitted, table: fitted.predict(table[0]),
        "Fit.test_error": lambda fitted, table: fitted.test_error(*table),
        "History.condition": lambda history: history.condition,
        "History.models": lambda history: history.models,
        "plot.fit_history": lambda fitted: js.plot.fit_history(fitted),
        "BPWARegressor.fit": given.regressor,
        "BPWARegressor.predict": lambda regressor, table: regressor.predict(table[0]),
        "BPWAClassifier.fit": given.classifier,
        "BPWAClassifier.predict": lambda classifier, table: classifier.predict(table[0]),
        "BPWAClassifier.predict_proba": lambda classifier, table: classifier.predict_proba(
            table[0]
        ),
    },
    None: {
        "bisect": given.boundary,
        "plot.reduced_paths": lambda line: js.plot.reduced_paths(line),
        "plot.line_spectrum": lambda line: js.plot.line_spectrum(line),
        "plot.unit_colour": lambda: js.plot.unit_colour(3),
        "guo.teacher": js.guo.teacher,
        "guo.table_1_start": js.guo.table_1_start,
        "guo.table_2_start": js.guo.table_2_start,
        "chen.sinc": js.chen.sinc,
        "chen.hermite": js.chen.hermite,
        "chen.xor": js.chen.xor,
    },
}

# Each of these results gets a case for each of the `_VIEWS` that it has.
_VIEWS = ("__repr__", "plot", "to_xarray", "to_pandas")
_RESULTS: dict[type, tuple[Size | None, str]] = {
    js.Coordinates: (UNIT_LIST, "xi"),
    js.UnitReport: (UNIT_PAIRS, "unit_report"),
    js.Run: (T_END, "run"),
    js.PlateauReport: (T_END, "report"),
    js.Basins: (STARTS, "basins"),
    js.Attractors: (STARTS, "attractors"),
    js.RefinedMap: (PIXELS, "refined"),
    js.BasinEntropy: (PIXELS, "entropy"),
    js.Uncertainty: (PIXELS, "uncertainty"),
    js.BestStudent: (SEARCH, "best"),
    js.ReducedRun: (LAW, "reduced"),
    js.Verification: (POINTS, "verification"),
    js.Training: (RUNS, "trainings"),
    js.OrderParameters: (TALL, "order"),
    js.OnlineRun: (TALL._replace(need=1), "online"),
    js.Fit: (TABLE, "fitted"),
    js.History: (TABLE, "history"),
    js.Boundary: (None, "boundary"),
    js.SingularLine: (None, "line"),
}

_WITHIN_OTHER_CASES = {
    "Attractors.none",
    *(f"Explorer.{name}" for name in ("close", "pick", "wait")),
    *(f"Rodas5P.{name}" for name in ("func", "init", "order", "step")),
}


def all_cases() -> list[Case]:
    """In an order in which each result is timed before another case needs it."""
    cases = []
    for size, calls in _CALLS.items():
        cases += [Case(name, size, call) for name, call in calls.items()]
    for kind, (size, source) in _RESULTS.items():
        views = [view for view in _VIEWS if view in _methods(kind)]
        cases += [Case(f"{kind.__name__}.{view}", size, _view(source, view)) for view in views]
    return cases


def public_names() -> set[str]:
    """The functions of the package and of its public modules, and the methods of their classes."""
    names = set()
    found = {name: getattr(js, name) for name in js.__all__}
    found |= {name: getattr(jaxsing.sklearn, name) for name in jaxsing.sklearn.__all__}
    for name, value in found.items():
        if inspect.ismodule(value):
            own = [n for n, f in vars(value).items() if _home(f) == value.__name__ and n[0] != "_"]
            members = getattr(value, "__all__", own)
            names |= {f"{name}.{n}" for n in members if inspect.isfunction(getattr(value, n))}
        elif inspect.isclass(value):
            names |= {f"{name}.{n}" for n in _methods(value) if n[0] != "_" or n == "__call__"}
        elif callable(value):
            names.add(name)
    return names - _WITHIN_OTHER_CASES


def _methods(kind: type) -> set[str]:
    """Those that jaxsing defines, and not a library's base class."""
    members = inspect.getmembers(kind, inspect.isroutine)
    return {
        name
        for name, method in members
        if callable(method) and _home(method).startswith("jaxsing.")
    }


def _home(value: Any) -> str:
    return getattr(value, "__module__", None) or ""


def _view(source: str, method: str) -> Callable[..., Any]:
    def call(**inputs: Any) -> Any:
        return getattr(inputs[source], method)()

    call.__signature__ = inspect.Signature(
        [inspect.Parameter(source, inspect.Parameter.KEYWORD_ONLY)]
    )
    return call


def _new(folder: Any) -> Any:
    return folder / uuid.uuid4().hex


def _plane(student: js.MLP, teacher: js.MLP, side: np.ndarray) -> js.MLP:
    return js.plane(student, teacher, js.MLP(np.ones((UNITS, INPUTS)), np.ones(UNITS)), side, side)


def _film(run: Any, folder: Any, scale: float) -> None:
    run.animate(_new(folder).with_suffix(".gif"), frames=int(10 * scale))


def _explore(student: js.MLP, teacher: js.MLP, scale: float) -> None:
    """Open it, click once, and wait for the finished picture."""
    with js.Explorer(student, teacher, size=int(32 * scale**0.5)) as explorer:
        explorer.pick(0.4, -0.7)
        explorer.figure.canvas.draw()
