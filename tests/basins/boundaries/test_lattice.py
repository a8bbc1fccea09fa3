import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsing.basins.boundaries.lattice import Lattice


def refined(truth, spacing, **options):
    asked = np.zeros(truth.shape, int)

    def label_at(index):
        np.add.at(asked, index, 1)
        return truth[index]

    lattice = Lattice(truth.shape, [spacing] * truth.ndim, label_at, **options)
    lattice.complete()
    np.testing.assert_array_equal(asked, lattice.computed)
    return lattice


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(1, 50), st.integers(0, 99))
def test_a_flat_boundary_is_exact_on_any_shape(shape, spacing, seed):
    normal = np.random.default_rng(seed).normal(size=len(shape))
    height = np.tensordot(normal, np.indices(shape), 1)
    truth = (height > height.mean()).astype(int)
    np.testing.assert_array_equal(refined(truth, spacing, most_at_once=97).labels, truth)


@pytest.mark.parametrize("seed", range(3))
def test_no_filled_pixel_lies_beside_another_label(seed):
    truth = (np.random.default_rng(seed).random((90, 71)) < 0.05).astype(int)
    lattice = refined(truth, 8)
    labels, computed = lattice.labels, lattice.computed
    assert 0 < computed.mean() < 1
    np.testing.assert_array_equal(labels[computed], truth[computed])
    for side, ran in [(labels, computed), (labels.T, computed.T)]:
        assert (ran[1:] & ran[:-1])[side[1:] != side[:-1]].all()


def test_the_work_grows_with_the_boundary_and_not_the_area():
    def work(size):
        x, y = np.indices((size, size)) / size
        truth = (np.hypot(x - 0.5, y - 0.4) < 0.3).astype(int)
        lattice = refined(truth, size // 16)
        np.testing.assert_array_equal(lattice.labels, truth)
        return lattice.computed.sum()

    assert work(1000) < 2.3 * work(500)


def test_a_thin_basin_is_followed_between_the_coarse_lines_in_few_sweeps():
    truth = np.zeros((1025, 1025), int)
    truth[:40] = truth[:1000, 517] = truth[999, 517:900] = 1
    sizes = []
    lattice = Lattice(truth.shape, [32, 32], lambda at: sizes.append(len(at[0])) or truth[at])
    lattice.complete()
    np.testing.assert_array_equal(lattice.labels, truth)
    assert sum(sizes) < 0.04 * truth.size
    assert len(sizes) < 250  # One pixel at a time would take 1,340.


def test_an_island_between_the_coarse_lines_is_missed_until_the_audit_meets_it():
    truth = np.zeros((129, 129), int)
    truth[34:62, 34:62] = 1
    lattice = refined(truth, 32)
    assert not lattice.labels.any()
    expected = 2000 * truth.mean()
    assert abs(lattice.audit(2000, np.random.default_rng(0)) - expected) < 3 * expected**0.5
    np.testing.assert_array_equal(lattice.labels, truth)
