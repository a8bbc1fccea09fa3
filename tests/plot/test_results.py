"""Every result has a summary, a figure, a dataset and a table, and they hold its values."""

import dataclasses
import pickle
import shutil
from collections.abc import Callable
from typing import NamedTuple

import jax
import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure
from synthetic import Stored, made_up

import jaxsing as js


class Case(NamedTuple):
    make: Callable  # Given a function that finds fixtures.
    says: Callable  # Part of the summary.
    name: str  # A variable of the dataset, and a column of the table,
    values: Callable  # and what both hold.
    drawn: Callable | None = None  # Numbers in the figure, if they are not those.


def pixel(w1, w2):
    return js.MLP(js.guo.table_1_start().inner, [w1, w2])


def plane(rows, columns):
    w1, w2 = np.linspace(-1.5, 1.5, rows), np.linspace(-1.5, 1.5, columns)
    return js.grid(js.guo.table_1_start(), w1=w1, w2=w2)


def stacked(*runs):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)


CASES = {
    "Run": Case(
        lambda get: get("run"),
        lambda r: f"MOVING at t = 6000, loss {r.loss[-1]:.4g}",
        "loss",
        lambda r: r.loss,
        lambda r: r.loss[1:],
    ),
    "Basins": Case(
        lambda get: get("small_map"),
        lambda r: f"{np.mean(r.outcome == 1):.1%} SOLVED",
        "hitting_time",
        lambda r: r.hitting_time,
        lambda r: np.median(r.hitting_time[r.outcome == 1][:11]),
    ),
    "Attractors": Case(
        lambda get: get("small_map").attractors,
        lambda r: f"{sum(r.outcome == 1)} SOLVED in 1 family",
        "loss",
        lambda r: r.loss,
        lambda r: np.append(r.loss, r.inner),
    ),
    "Training": Case(
        lambda get: get("runs"),
        lambda r: f"median final loss {np.median(r.loss[:, -1]):.3g}",
        "training_error",
        lambda r: r.training_error,
        lambda r: np.append(r.loss[:, -1], np.median(r.training_error[:, 1:], 0)),
    ),
    "Fit": Case(
        lambda get: get("fit"), lambda r: f"{r.error:.6g}", "error", lambda r: r.history.error
    ),
    "History": Case(
        lambda get: get("fit").history, lambda r: f"{len(r)} records", "rank", lambda r: r.rank
    ),
    "PlateauReport": Case(
        lambda get: js.plateaus(get("run")),
        lambda r: "ELIMINATION of unit 1",
        "end",
        lambda r: [r[0].end],
        lambda r: [r[0].start, r[0].end, r[0].loss, r.crossings[0].t],
    ),
    "ReducedRun": Case(
        lambda get: js.reduced_flow(get("line"), z=0.5),
        lambda r: "corrected law from z = 0.5",
        "full_h",
        lambda r: r.full.h,
        lambda r: np.append(r.h, r.full.h),
    ),
    "OnlineRun": Case(
        lambda get: get("online"),
        lambda r: f"loss {r.loss[-1]:.4g} at t = 10",
        "loss",
        lambda r: r.loss,
        lambda r: r.order.R[1:],
    ),
    "OrderParameters": Case(
        lambda get: js.OrderParameters(Q=[[0.5]], R=[[0.1, 0.2]], inputs=9),
        lambda r: "R = (0.1, 0.2)",
        "R",
        lambda r: [0.1, 0.2],
    ),
    "BestStudent": Case(
        lambda get: js.best_student(get("teacher"), 2, starts=8),
        lambda r: "SOLVED",
        "reached",
        lambda r: r.reached,
        lambda r: np.append(r.basins.loss, [0.5, 0.3, 0.2, -0.5, 0.7, 0.4]),
    ),
    "SingularLine": Case(
        lambda get: get("line"),
        lambda r: "|z| < 1 saddle",
        "eigenvalue",
        lambda r: r.eigenvalues,
        lambda r: r.spectrum(np.linspace(-3, 3, 601))[0, [0, -1]],
    ),
    "Coordinates": Case(
        lambda get: js.coordinates(js.MLP([[0.5, 0.1], [-0.4, -0.1]], [-0.2, 0.6])),
        lambda r: "z = 0.5",
        "h",
        lambda r: 0.005,
    ),
    "Boundary": Case(
        lambda get: js.bisect(pixel(-1.0, -0.2), pixel(0.5, -0.2), get("teacher")),
        lambda r: f"at {r.position:.8g}",
        "position",
        lambda r: r.position,
        lambda r: np.r_[r.position, r.saddle.spectrum, np.asarray(r.saddle.student.outer)],
    ),
    "RefinedMap": Case(
        lambda get: js.refine(plane(24, 20), get("teacher")),
        lambda r: f"{r.computed.mean():.1%} computed",
        "attractor",
        lambda r: r.attractor,
        lambda r: np.unique(r.computed),
    ),
    "UnitReport": Case(
        lambda get: js.diagnose(js.MLP([[1, 0], [-1, 0.01]], [0.5, -0.2])),
        lambda r: "Merged: 1, 2.",
        "share",
        lambda r: r.share,
    ),
    "Verification": Case(
        lambda get: js.verify(lambda net: 3.0, lambda net: 2.0, points=4),
        lambda r: "FAILED: random 5.0e-01",
        "error",
        lambda r: [0.5] * len(r.errors),
    ),
    "BasinEntropy": Case(
        lambda get: js.basin_entropy([[0, 0, 0, 1], [0, 0, 0, 1]], box=2),
        lambda r: "0.3466 over 2 boxes",
        "entropy",
        lambda r: np.log(2) / 2,
        lambda r: [0, np.log(2)],
    ),
    "Uncertainty": Case(
        # Of the 24² points that are moved in four ways, 2ε rows of 24 cross the boundary.
        lambda get: js.uncertainty_exponent(np.indices((32, 32))[0] < 16),
        lambda r: "exponent 1.000",
        "share",
        lambda r: np.array([1, 2, 4]) / 48,
    ),
}


def numbers_in(figure):
    """Every coordinate, length and level that is drawn."""
    found = [[]]
    for ax in figure.axes:
        found += [line.get_xydata() for line in ax.lines]
        found += [image.get_array() for image in ax.images]
        found += [[bar.get_width(), bar.get_height()] for bar in ax.patches]
        for many in ax.collections:
            found += [many.get_offsets(), many.get_array(), *getattr(many, "get_segments", list)()]
    return np.concatenate([np.asarray(part, float).ravel() for part in found if part is not None])


def test_no_result_is_missing():
    classes = {name: kind for name in js.__all__ if isinstance(kind := getattr(js, name), type)}
    results = {
        name
        for name, kind in classes.items()
        if dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    }
    assert results - {"MLP", "DeepMLP", "Rodas5P"} == set(CASES)


@pytest.mark.parametrize("kind", CASES)
def test_a_result_explains_itself(kind, request, monkeypatch):
    case = CASES[kind]
    result = case.make(request.getfixturevalue)
    assert type(result) is getattr(js, kind)

    summary = repr(result)
    assert case.says(result) in summary == str(result)
    assert len(summary) < 250
    assert "array" not in summary.lower()

    expected, data, table = np.ravel(case.values(result)), result.to_xarray(), result.to_pandas()
    xr.testing.assert_identical(js.to_xarray(result), data)
    np.testing.assert_allclose(data[case.name].values.ravel(), expected, rtol=1e-12)
    columns = table.filter(regex=rf"^{case.name}(_\d+)*$")
    np.testing.assert_allclose(columns.to_numpy().ravel(), expected, rtol=1e-12)
    assert table.columns.is_unique

    figure = result.plot()
    assert isinstance(figure, Figure)
    shown = numbers_in(figure)
    for value in np.ravel((case.drawn or case.values)(result)):
        assert np.isclose(shown, value, rtol=1e-9, atol=0).any()

    # In a script pyplot keeps the figure. A notebook that has shown it must not show it again.
    figure._repr_mimebundle_()
    assert pyplot.get_fignums() == [figure.number]
    monkeypatch.setattr(matplotlib, "get_backend", lambda: "inline")
    figure._repr_mimebundle_()
    assert not pyplot.get_fignums()


def test_the_rows_of_a_sweep_keep_each_start_with_its_own_results(small_map):
    table = small_map.to_pandas()
    row = table.iloc[5 * 20 + 17]
    assert (row.w1, row.w2) == (np.linspace(-1.5, 1.5, 24)[5], np.linspace(-1.5, 1.5, 20)[17])
    assert (row.start_w1, row.start_w2) == (row.w1, row.w2)
    assert row.final_J2_1 == small_map.final.inner[5, 17, 1, 0]
    counts = {outcome.name: count for outcome, count in small_map.counts().items()}
    assert table.outcome.value_counts().to_dict() == counts


def test_the_rows_of_many_runs_keep_their_seeds_and_weights(runs, online):
    rows = runs.to_pandas().query("seed == 3")
    np.testing.assert_array_equal(rows[["t", "loss"]].T, [runs.t, runs.loss[3]])
    np.testing.assert_array_equal(rows.student_w2, runs.students.outer[3, :, 1])
    np.testing.assert_array_equal(online.to_pandas().R_2_1, online.order.R[:, 1, 0])


def test_a_batch_of_flows_with_their_own_times_and_one_that_stopped_short(run, teacher):
    short = js.flow(js.guo.table_1_start(), teacher, 10)
    lost = dataclasses.replace(short, loss=np.where(short.t > 1, np.nan, short.loss))
    batch = stacked(run, lost)
    assert repr(batch) == f"Run(shape (2,): median final loss {run.loss[-1]:.4g}, 1 stopped short)"
    rows = batch.to_pandas().query("run == 1")
    np.testing.assert_array_equal(rows[["t", "loss"]].T, [lost.t, lost.loss])
    first, second, _ = batch.plot().axes[0].lines
    assert [first.get_label(), second.get_label()] == ["t = 0.001 to 10", "t = 0.01 to 6000"]
    np.testing.assert_array_equal(second.get_ydata(), run.loss[1:])
    faster = js.flow(js.guo.table_1_start(), teacher, 6000, rate=10)  # The same end, but not times.
    first, _ = js.plot.loss_curve(stacked(run, faster)).lines
    np.testing.assert_array_equal(first.get_ydata(), faster.loss[1:])


def test_traced_code_can_print_a_run_and_is_told_why_it_cannot_draw_one(run):
    def look(traced):
        assert repr(traced) == "Run(t: (400,), with no values)"
        assert repr(run) == "Run(t = 6000, loss 6.326e-07)"
        for method in (traced.plot, traced.to_xarray, traced.to_pandas, traced.animate):
            with pytest.raises(TypeError, match="under jit"):
                method()
        return traced

    assert "no values" in repr(jax.eval_shape(look, run))


def test_a_huge_store_is_summarised_and_refused_without_being_read():
    starts = js.random_starts(10**11, 2, 2)
    unread = Stored(np.broadcast_to(np.int8(1), starts.batch_shape), None)
    unread._values = None
    huge = dataclasses.replace(made_up([1]), arrays={"outcome": unread}, starts=starts)
    assert "100,000,000,000 starts on disk" in repr(huge)
    with pytest.raises(MemoryError, match="share_table"):
        huge.to_pandas()
    with pytest.raises(MemoryError, match="open_zarr"):
        huge.to_xarray()


def test_the_summary_of_a_store_that_is_gone_says_so(small_map, tmp_path):
    js.save(tmp_path / "map", small_map)
    opened = js.open_basins(tmp_path / "map")
    shutil.rmtree(tmp_path / "map")
    assert "has been removed" in repr(opened)


def test_empty_results_are_no_error():
    for result in (js.Attractors.none(2, 2), js.PlateauReport((), ())):
        assert repr(result).startswith(("Attractors(none)", "No plateau"))
        assert result.to_pandas().loss.size == result.to_xarray().loss.size == 0
        assert not numbers_in(result.plot()).size


def test_the_summary_of_a_wide_network_stays_short():
    dead = np.arange(1000) % 2
    report = js.UnitReport(3 * dead, dead < 0, dead < 0, 1.0 - dead, 0 * dead, 1.0 * dead)
    assert "(500 in all)" in repr(report)
    assert len(repr(report)) < 2000


def test_local_entropies_lie_where_their_boxes_do():
    labels = np.zeros((1024, 6, 4), int)
    labels[1000, 2:4, :2] = 1  # Half of one box, of the four that its cell averages.
    found = pickle.loads(pickle.dumps(js.basin_entropy(labels, 2)))
    expected = np.zeros((256, 3))
    expected[250, 1] = np.log(2) / 4
    np.testing.assert_allclose(found.local, expected)


def test_save_writes_a_best_student_and_says_what_to_do_with_the_rest(runs, teacher, tmp_path):
    best = js.BestStudent(0.0, js.Outcome.SOLVED, 1, teacher, None)
    js.save(tmp_path / "best", best)
    np.testing.assert_array_equal(js.load(tmp_path / "best").inner, teacher.inner)
    with pytest.raises(ValueError, match="not attained"):
        js.save(tmp_path / "other", dataclasses.replace(best, outcome=js.Outcome.CHANNEL))
    with pytest.raises(TypeError, match=r"to_xarray\(\)"):
        js.save(tmp_path / "new" / "runs", runs)
    assert [path.name for path in tmp_path.iterdir()] == ["best"]
