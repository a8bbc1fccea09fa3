from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
import zarr

import jaxsing as js
from jaxsing.basins.store import saving, writing


@pytest.fixture
def saved(small_map, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "block_shape", lambda *_: (5, 20))
    js.save(tmp_path / "map.zarr", small_map)
    return tmp_path / "map.zarr"


def test_plain_xarray_reads_the_store(small_map, saved):
    data = xr.open_zarr(saved)
    assert data.outcome.dims == ("w1", "w2")
    np.testing.assert_array_equal(data.w2, np.linspace(-1.5, 1.5, 20))
    np.testing.assert_array_equal(data.outcome, small_map.outcome)
    np.testing.assert_array_equal(data.hitting_time, small_map.hitting_time)
    assert data.finished.values.tolist() == [True] * 5
    assert (data.jaxsing_format, data.tol, data.attrs["t_end"]) == (1, 1e-6, None)


@pytest.mark.parametrize("shape", [(), (4,), (2, 2), (2, 1, 2)])
@pytest.mark.parametrize("t_end", [1, None])
def test_a_sweep_comes_back_whole(teacher, tmp_path, shape, t_end):
    starts = js.random_starts(4, 2, 2)[np.arange(np.prod(shape, dtype=int)).reshape(shape)]
    basins = js.sweep(starts, teacher, t_end, rate=(np.full(shape[-1:], 2.0), 1))
    js.save(tmp_path / "a.zarr", basins)
    loaded = js.load_basins(tmp_path / "a.zarr")
    xr.testing.assert_identical(js.to_xarray(loaded), js.to_xarray(basins))
    assert loaded.settings == basins.settings


def test_chunks_of_zeros_are_written_too(teacher, tmp_path):
    js.save(tmp_path / "a.zarr", js.sweep(js.grid(teacher, w1=[0, 1]), teacher, 0))
    times = zarr.open_array(tmp_path / "a.zarr/t")
    assert times[:].tolist() == [0, 0]
    assert times.nchunks_initialized == 1


def test_a_missing_chunk_is_not_read_as_zeros(saved):
    (saved / "attractor/c/2/0").unlink()
    with pytest.raises(ValueError, match="chunks of attractor are missing"):
        js.load_basins(saved)


def test_a_truncated_chunk_is_refused(saved):
    chunk = saved / "loss/c/1/0"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        js.load_basins(saved)


def test_an_unfinished_store_is_refused(saved):
    zarr.open_array(saved / "finished")[3] = False
    with pytest.raises(ValueError, match="unfinished"):
        js.load_basins(saved)


def test_a_later_format_is_refused(saved, small_map, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writing, "_format", lambda *_: 3)
        js.save(saved, small_map, overwrite=True)
    with pytest.raises(ValueError, match="needs a newer jaxsing"):
        js.load_basins(saved)


def test_nothing_is_replaced_unasked_and_only_stores_ever_are(saved, small_map, tmp_path):
    with pytest.raises(FileExistsError, match="exists"):
        js.save(saved, small_map)
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").write_text("years of work")
    with pytest.raises(FileExistsError, match="not a jaxsing store"):
        js.save(tmp_path / "thesis", small_map, overwrite=True)
    assert (tmp_path / "thesis/draft.tex").read_text() == "years of work"


def test_a_store_that_lost_its_root_is_still_ours_to_replace(small_map, teacher, tmp_path):
    js.sweep(teacher, teacher, 0, store=tmp_path / "a")
    (tmp_path / "a/zarr.json").unlink()
    js.save(tmp_path / "a", small_map, overwrite=True)
    assert js.open_basins(tmp_path / "a").shape == small_map.shape


@pytest.mark.parametrize("names", [("sample", "covariance"), ("data_x", "start_inner_bias")])
def test_an_axis_can_have_a_name_that_only_other_results_use(small_map, tmp_path, names):
    axes = dict(zip(names, map(np.arange, small_map.shape), strict=True))
    js.save(tmp_path / "a", small_map, axes=axes)
    loaded = js.load_basins(tmp_path / "a")
    xr.testing.assert_identical(js.to_xarray(loaded), js.to_xarray(small_map, axes=axes))
    assert xr.open_zarr(tmp_path / "a").jaxsing_format == 1


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("unit", {}),
        ("attractor_number", {}),
        ("finished", {}),
        ("covariance", {"covariance": np.eye(2)}),
        ("other_input", {"covariance": np.eye(2)}),
        ("sample", {"teacher": (np.eye(2), np.ones(2))}),
    ],
)
def test_an_axis_cannot_have_a_name_that_its_result_uses(small_map, name, change):
    with pytest.raises(ValueError, match=f"cannot be named '{name}'"):
        js.to_xarray(replace(small_map, **change), axes={name: range(24), "b": range(20)})


def test_names_alone_are_no_axes(small_map):
    with pytest.raises(TypeError, match="name to its values"):
        js.to_xarray(small_map, axes=["a", "b"])


def test_a_failed_write_keeps_the_earlier_store(saved, small_map, monkeypatch):
    def fill_disk(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(writing.Writer, "write_frame", fill_disk)
    with pytest.raises(OSError, match="No space"):
        js.save(saved, small_map, overwrite=True)
    np.testing.assert_array_equal(js.load_basins(saved).outcome, small_map.outcome)
    assert list(saved.parent.iterdir()) == [saved]
