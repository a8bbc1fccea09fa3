"""Stores as releases wrote them. These files must never be made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from reference import rows

import jaxsing as js
from jaxsing import Outcome


@pytest.fixture
def unpack(tmp_path):
    def run(name):
        shutil.unpack_archive(Path(__file__).parent / "stores" / f"{name}.zip", tmp_path)
        return tmp_path

    return run


@pytest.mark.parametrize("read", [js.load_basins, js.open_basins])
def test_a_saved_map_opens(unpack, teacher, read):
    basins = read(unpack("saved-by-0.2.0"))
    starts = js.grid(js.guo.table_1_start(), w1=[-0.12, 0.6], w2=[-1.08, -0.9, 0.3])
    np.testing.assert_array_equal(rows(basins.starts), rows(starts))
    assert [axis.name for axis in basins.axes] == ["w1", "w2"]
    assert basins.counts() == {Outcome.SOLVED: 5, Outcome.CHANNEL: 1}
    assert basins.attractor.tolist() == [[0, 1, 1], [1, 1, 2]]
    assert basins.attractor_table("family")["count"].tolist() == [5, 1]
    assert (basins.settings["target_loss"], basins.rate[1].shape) == (2e-4, (2, 3))
    np.testing.assert_allclose(basins.hitting_time[0, :2], [2_999_639, 2586.420], rtol=1e-3)
    np.testing.assert_allclose(basins.loss, js.loss(basins.final, teacher), atol=1e-14)


def test_a_scan_opens(unpack):
    basins = js.load_basins(unpack("scanned-by-0.3.0"))
    assert [(axis.name, len(axis.values)) for axis in basins.axes] == [("norm", 2), ("w2", 3)]
    norms = np.linalg.norm(basins.teacher.inner, axis=-1)
    np.testing.assert_allclose(norms, [[[0.5, 0.5]], [[1, 1]]])
    assert basins.attractors.teacher[basins.attractor].tolist() == [[0, 0, 0], [1, 1, 1]]
    for index in range(2):
        expected = js.loss(basins.final[index], basins.teacher[index, 0])
        np.testing.assert_allclose(basins.loss[index], expected, atol=1e-14)


def test_an_interrupted_sweep_resumes(unpack, teacher):
    store, starts = unpack("interrupted-in-0.3.0"), js.random_starts(6, 2, 2)
    kept = js.open_basins(store, unfinished=True).hitting_time[:3]
    basins, fresh = js.sweep(starts, teacher, store=store), js.sweep(starts, teacher)
    np.testing.assert_array_equal(basins.hitting_time[:3], kept)
    np.testing.assert_array_equal(basins.attractor, fresh.attractor)
    np.testing.assert_allclose(basins.hitting_time, fresh.hitting_time, rtol=1e-3)
