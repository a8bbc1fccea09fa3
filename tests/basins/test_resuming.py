import errno
import shutil
from pathlib import Path

import diffrax
import numpy as np
import pytest
import xarray as xr
from reference import network, rows

import jaxsing as js
from jaxsing import Outcome
from jaxsing.basins import dispatch, gather
from jaxsing.basins.census import Census
from jaxsing.basins.plan import Plan

BLOCK = 40
STARTS = js.grid(js.guo.table_1_start(), w1=np.linspace(-1, 1, 7), w2=np.linspace(-1, 1, 20))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(Plan, "block", BLOCK)


@pytest.fixture
def computed(monkeypatch):
    sizes, run_batch = [], dispatch.run_batch

    def counted(job, problem, batch):
        sizes.append(len(batch.weights))
        return run_batch(job, problem, batch)

    monkeypatch.setattr(dispatch, "run_batch", counted)
    return sizes


@pytest.fixture(scope="module")
def expected(teacher):
    return js.sweep(STARTS, teacher)


@pytest.fixture(scope="module")
def first_store(tmp_path_factory, teacher):
    path = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Plan, "block", BLOCK)
        js.sweep(STARTS, teacher, store=path)
    return path


@pytest.fixture
def store(tmp_path, first_store):
    return shutil.copytree(first_store, tmp_path / "a.zarr")


def files(store):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in store.rglob("*") if p.is_file()}


def assert_same(first, second):
    xr.testing.assert_identical(js.to_xarray(first), js.to_xarray(second))


def fail_at(monkeypatch, ending, error):
    replace = Path.replace

    def failing(source, target):
        if str(target).endswith(ending):
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)


def test_the_store_holds_the_result_for_plain_xarray(store, expected):
    data = xr.open_zarr(store).load()
    assert data.finished.values.tolist() == [True] * 4
    xr.testing.assert_equal(data.drop_vars("finished"), js.to_xarray(expected))
    xr.testing.assert_equal(xr.open_zarr(store, consolidated=False), data)


def test_a_finished_store_is_read_and_not_computed_again(store, teacher, expected, computed):
    counts = []
    assert_same(js.sweep(STARTS, teacher, store=store, progress=counts.append), expected)
    assert (computed, sum(counts)) == ([], 140)


@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyboardInterrupt(), None), (OSError(errno.ENOSPC, "Full"), "no room .* run the same sweep")],
)
def test_an_interrupted_sweep_is_unfinished_and_resumes(
    tmp_path, teacher, expected, computed, monkeypatch, error, message
):
    with monkeypatch.context() as patch:
        fail_at(patch, "loss/c/2/0", error)
        with pytest.raises(type(error), match=message):
            js.sweep(STARTS, teacher, store=tmp_path)
    for read in (js.load_basins, js.open_basins):
        with pytest.raises(ValueError, match="unfinished"):
            read(tmp_path)
    data, partial = xr.open_zarr(tmp_path), js.open_basins(tmp_path, unfinished=True)
    assert not data.finished.any()
    assert (data.outcome[4:6] == Outcome.PENDING).all()
    assert data.loss[4:6].isnull().all()
    assert (data.attractor == -1).all()
    pending = partial.counts()[Outcome.PENDING]
    with pytest.raises(ValueError, match="unfinished"):
        js.save(tmp_path / "copy", partial)
    computed.clear()
    assert_same(js.sweep(STARTS, teacher, store=tmp_path), expected)
    assert sum(computed) == pending
    assert_same(js.load_basins(tmp_path), expected)


def test_a_store_is_unfinished_until_its_attractors_are_numbered(tmp_path, teacher, monkeypatch):
    fail_at(monkeypatch, "attractor_teacher/c/0", KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        js.sweep(STARTS, teacher, store=tmp_path)
    with pytest.raises(ValueError, match="unfinished"):
        js.load_basins(tmp_path)
    assert set(js.open_basins(tmp_path, unfinished=True).share_table("family")["family"]) == {-1}


@pytest.mark.parametrize(
    ("name", "again"),
    [
        ("final_inner/c/1/0/0/0", 40),
        ("outcome/c/3/0", 20),
        ("start_outer/c/0/0/0", 40),
        ("attractor/c/2/0", 0),
        ("attractor_loss/c/0", 0),
        ("teacher_outer/c/0", 0),
        ("w1/c/0", 0),
        ("finished/c/0", 0),
    ],
)
def test_a_lost_or_cut_chunk_is_refused_and_then_mended(
    store, teacher, expected, computed, name, again
):
    content = (store / name).read_bytes()
    for damaged in (None, content[:-5], b""):
        (store / name).unlink() if damaged is None else (store / name).write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged|unfinished"):
            js.load_basins(store)
        computed.clear()
        assert_same(js.sweep(STARTS, teacher, store=store), expected)
        assert ((store / name).read_bytes(), sum(computed)) == (content, again)


@pytest.mark.parametrize("names", [("loss/c/0/0", "loss/c/1/0"), ("limits/0.npz", "limits/1.npz")])
def test_files_that_changed_places_are_computed_again(store, teacher, expected, computed, names):
    paths = [store / name for name in names]
    for path, content in zip(paths, [path.read_bytes() for path in paths[::-1]], strict=True):
        path.write_bytes(content)
    js.sweep(STARTS, teacher, store=store)
    assert sum(computed) == 80
    assert_same(js.load_basins(store), expected)


def test_a_store_that_loses_a_chunk_as_it_runs_stays_unfinished(tmp_path, teacher, monkeypatch):
    close = Census.close

    def lose_and_close(census):
        (tmp_path / "loss/c/1/0").unlink()
        return close(census)

    monkeypatch.setattr(Census, "close", lose_and_close)
    with pytest.raises(ValueError, match="damaged, in block 1"):
        js.sweep(STARTS, teacher, store=tmp_path)
    assert not js.open_basins(tmp_path, unfinished=True).finished


def test_a_lost_root_is_mended_with_no_block_computed(store, teacher, expected, computed):
    (store / "zarr.json").write_bytes(b"")
    with pytest.raises(ValueError, match=r"damaged, in zarr\.json"):
        js.load_basins(store)
    js.sweep(STARTS, teacher, store=store)
    assert computed == []
    assert_same(js.load_basins(store), expected)


def test_starts_from_a_store_are_known_by_their_values(store, teacher, tmp_path):
    again = js.sweep(js.open_basins(store).starts, teacher, 1, store=tmp_path / "b")
    assert [axis.name for axis in again.axes] == ["w1", "w2"]
    changed = rows(STARTS)
    changed[-1, -1] *= 2
    js.sweep(network(changed), teacher, 1, axes=dict(again.axes), store=store, overwrite=True)
    with pytest.raises(FileExistsError, match="starts was"):
        js.sweep(js.open_basins(store).starts, teacher, 1, store=tmp_path / "b")


def test_a_home_folder_and_a_range_of_values_are_kept(teacher, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    axes = {"seed": range(10, 40, 10)}
    js.save("~/b", js.sweep(js.random_starts(3, 2, 2), teacher, 1, axes=axes, store="~/a"))
    for name in "ab":
        assert js.load_basins(f"~/{name}").axes[0].values.tolist() == [10, 20, 30]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_block_with_a_damaged_record_is_computed_again(store, teacher, expected, computed):
    (store / "limits/1.npz").write_bytes((store / "limits/1.npz").read_bytes()[:-40])
    assert_same(js.sweep(STARTS, teacher, store=store), expected)
    assert sum(computed) == 40


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tol": 1e-7}, "tol was 1e-06 and is now 1e-07"),
        ({"t_end": 5}, "t_end was None and is now 5"),
        ({"rate": (1, 0)}, r"rate was \(1.0, 1.0\) and is now \(1.0, 0.0\)"),
        ({"rule": "natural"}, "rule was gradient and is now natural"),
        ({"target_loss": 1e-3}, "target_loss was the default"),
        ({"max_steps": 9}, "max_steps was"),
        ({"solver": diffrax.Tsit5()}, "solver was Rodas5P and is now Tsit5"),
        ({"teacher": js.guo.table_1_start()}, "teacher was"),
        ({"students": STARTS[::-1]}, "starts was"),
        ({"students": STARTS[1:]}, r"shape was \[7, 20\] and is now \[6, 20\]"),
        ({"axes": {"a": np.arange(7), "b": np.arange(20)}}, "axes was w1"),
    ],
)
def test_other_settings_are_named_and_the_store_is_untouched(store, teacher, change, message):
    before = files(store)
    with pytest.raises(FileExistsError, match=message) as refusal:
        js.sweep(**{"students": STARTS, "teacher": teacher, "store": store, **change})
    remedy = ". Choose another name, or ask to overwrite it"
    assert str(refusal.value) == refusal.value.reason + remedy
    assert files(store) == before


def test_overwrite_replaces_only_another_sweep(store, teacher, computed, tmp_path):
    js.sweep(STARTS, teacher, store=store, overwrite=True)
    assert computed == []
    other = js.sweep(js.random_starts(5, 2, 2), teacher, 1, store=store, overwrite=True)
    assert_same(js.load_basins(store), other)
    assert not (store / "w1").exists()
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(FileExistsError, match="not a jaxsing store"):
            js.sweep(STARTS, teacher, store=path, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zarr", "notes.txt"]


def test_a_store_has_one_writer_at_a_time(tmp_path, teacher, expected):
    def intrude(_):
        with pytest.raises(BlockingIOError, match="another sweep"):
            js.sweep(STARTS, teacher, 1, store=tmp_path, overwrite=True)
        with pytest.raises(BlockingIOError, match="another sweep"):
            js.save(tmp_path, expected, overwrite=True)

    js.sweep(STARTS, teacher, store=tmp_path, progress=intrude)
    assert_same(js.load_basins(tmp_path), expected)


def test_a_sweep_that_cannot_fit_on_the_disk_is_refused_at_once(tmp_path, teacher):
    with pytest.raises(OSError, match="1,000,000,000,000 starts need over 16,000,000"):
        js.sweep(js.random_starts(10**12, 2, 2), teacher, store=tmp_path / "a.zarr")
    assert not list(tmp_path.iterdir())


def test_a_large_result_stays_on_disk_and_is_checked_when_read(
    tmp_path, teacher, expected, monkeypatch
):
    monkeypatch.setattr(gather, "_MOST_BYTES_KEPT", 0)
    store = tmp_path / "a.zarr"
    basins, opened = js.sweep(STARTS, teacher, store=store), js.open_basins(store)
    assert_same(basins, expected)
    assert opened.counts() == expected.counts()
    np.testing.assert_array_equal(rows(opened.starts[[6, 0], 3]), rows(STARTS[[6, 0], 3]))
    (store / "steps/c/0/0").unlink()
    with pytest.raises(ValueError, match="damaged, in steps"):
        opened.steps.sum()
    shutil.rmtree(store)
    js.sweep(STARTS, teacher, 1, store=store)
    with pytest.raises(FileNotFoundError, match="replaced"):
        opened.loss.sum()


def test_long_rows_rates_and_named_axes_are_stored(tmp_path, teacher):
    rate, axes = np.array([[1.0], [3.0]]), {"η": [1, 3], "start": range(50)}
    basins = js.sweep(js.random_starts(50, 2, 2), teacher, 9, rate=rate, axes=axes, store=tmp_path)
    assert xr.open_zarr(tmp_path).outcome.encoding["chunks"] == (1, 25)
    assert_same(js.load_basins(tmp_path), basins)


@pytest.mark.parametrize("name", ["../up", "a/b", "..", "zarr.json", "limits", "loss"])
def test_an_axis_cannot_name_another_folder(tmp_path, teacher, name):
    with pytest.raises(ValueError, match="named"):
        js.sweep(js.random_starts(2, 2, 2), teacher, axes={name: [1, 2]}, store=tmp_path / "a")
    assert not list(tmp_path.iterdir())
