import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
import xarray as xr

import jaxsing as js
from jaxsing.basins import starts as makers
from jaxsing.plot import basins as pictures


def default_map(rows, columns):
    w1, w2 = np.linspace(-1.5, 1.5, rows), np.linspace(-1.5, 1.5, columns)
    return js.grid(js.guo.table_1_start(), w1=w1, w2=w2)


@pytest.fixture(scope="module")
def both(teacher):
    starts, counted = default_map(90, 77), []
    return js.refine(starts, teacher, progress=counted.append), js.sweep(starts, teacher), counted


def test_it_equals_the_full_grid_for_a_fraction_of_the_runs(both):
    refined, full, counted = both
    np.testing.assert_array_equal(refined.outcome, full.outcome)
    np.testing.assert_array_equal(refined.attractor, full.attractor)
    np.testing.assert_array_equal(refined.attractors.family, full.attractors.family)
    np.testing.assert_allclose(refined.attractors.inner, full.attractors.inner, atol=5e-3)
    assert sum(counted) == refined.trajectories < full.size / 3
    assert f"{sum(counted) / full.size:.1%} computed" in repr(refined)


def test_settings_reach_the_sweeps_and_deferred_starts_are_never_made_whole(teacher, monkeypatch):
    settings = {"t_end": 300.0, "rate": (1.0, 0.5), "tol": 1e-5}
    full = js.sweep(default_map(40, 33), teacher, **settings)
    monkeypatch.setattr(makers, "_MOST_MADE_AT_ONCE", 10)
    starts = default_map(40, 33)
    with ThreadPoolExecutor(1) as pool:
        refined = js.refine(starts, teacher, executor=pool, **settings)
    assert "whole" not in vars(starts)
    assert len(full.counts()) > 1
    np.testing.assert_array_equal(refined.outcome[refined.computed], full.outcome[refined.computed])
    assert (refined.outcome == full.outcome).mean() > 0.99
    assert full.settings.items() <= refined.settings.items()


def test_the_error_bound_is_the_binomial_one(both):
    refined = dataclasses.replace(both[0], audited=500, audit_errors=3)
    assert scipy.stats.binom.cdf(3, 500, refined.error_bound) == pytest.approx(0.05)
    unchecked = dataclasses.replace(refined, audited=0, audit_errors=0)
    assert unchecked.error_bound == pytest.approx(1 - refined.computed.mean())


def test_the_dataset_marks_what_was_computed_and_survives_a_store(both, tmp_path):
    refined, full, _ = both
    js.save(tmp_path / "map.zarr", refined)
    with pytest.raises(ValueError, match="holds a refined map"):
        js.load_basins(tmp_path / "map.zarr")
    data = xr.open_zarr(tmp_path / "map.zarr", chunks=None)
    for name in ["outcome", "attractor", "attractor_outcome", "teacher_inner"]:
        xr.testing.assert_identical(data[name], js.to_xarray(full)[name])
    np.testing.assert_array_equal(data["computed"], refined.computed)
    np.testing.assert_array_equal(data["corner_outer"], [[-1.5, -1.5], [1.5, -1.5], [-1.5, 1.5]])
    assert data.attrs["kind"] == "refined"


def test_the_picture_has_the_colours_of_a_sweep_and_shows_the_mask(both, monkeypatch):
    refined, full, _ = both
    ours, theirs = (result.plot(marks={"Table 1": js.guo.table_1_start()}) for result in both[:2])
    colours, mask = (ax.collections[0].get_array() for ax in ours.axes)
    np.testing.assert_array_equal(colours, theirs.axes[0].collections[0].get_array())
    np.testing.assert_array_equal(mask, refined.computed.T)
    assert len(ours.legends[0].get_texts()) == len(full.attractors) + 1
    monkeypatch.setattr(pictures, "_MOST_PIXELS", 11)
    shares = refined.computed.reshape(10, 9, 11, 7).mean((1, 3))
    np.testing.assert_allclose(refined.plot().axes[1].collections[0].get_array(), shares.T)


@pytest.mark.parametrize(
    ("starts", "options", "message"),
    [
        (js.random_starts(50, 2, 2), {}, "turn back"),
        (js.grid(js.guo.table_1_start(), w1=[0, 2, 1]), {}, "along 'w1'"),
        (js.guo.table_1_start(), {}, "grid or a plane"),
        (default_map(4, 4), {"store": "map.zarr"}, "no store"),
        (default_map(4, 4), {"rate": np.ones(4)}, "rate must be a number"),
        (default_map(4, 4), {"spacing": 0}, "spacing"),
        (default_map(4, 4), {"audit": -1}, "audit"),
        (default_map(4, 4), {"teacher": js.random_starts(4, 2, 2)}, "teacher must be one"),
    ],
)
def test_what_cannot_work_is_refused(teacher, starts, options, message):
    with pytest.raises(ValueError, match=message):
        js.refine(starts, **{"teacher": teacher} | options)


def test_a_map_too_large_for_memory_is_refused(teacher):
    with pytest.raises(MemoryError, match="pixels"):
        js.refine(default_map(10**6, 10**6), teacher)
