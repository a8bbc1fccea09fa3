import numpy as np
import pytest
import xarray as xr
from synthetic import made_up, stored

import jaxsing as js
from jaxsing.basins.statistics import maps

ROW, COLUMN = np.indices((240, 240))
NOISE = np.random.default_rng(0).integers(0, 3, (240, 240))


def entropy(*shares):
    return -np.dot(shares, np.log(shares))


def cantor_gaps(count):
    """Which gap of the middle-thirds set each of some evenly spaced points is in."""
    x, gap = (np.arange(count) + 0.5) / count, np.ones(count, int)
    for _ in range(30):
        digit, x = np.divmod(3 * x, 1)
        gap = np.where(gap < 0, gap, np.where(digit == 1, -gap, 2 * gap + (digit == 2)))
    return gap


def test_entropy_of_simple_patterns():
    half = js.basin_entropy(COLUMN < 102)
    assert half == pytest.approx((entropy(0.4, 0.6) / 48, entropy(0.4, 0.6), 48**2, 48))
    assert js.basin_entropy((ROW + COLUMN) % 2, 4)[:2] == pytest.approx([np.log(2)] * 2)
    assert js.basin_entropy(np.arange(343).reshape(7, 7, 7), 3) == pytest.approx(
        (np.log(27), np.log(27), 8, 8)
    )
    # Miller's correction: the entropy of n draws from m labels is (m − 1)/2n too low.
    assert js.basin_entropy(NOISE, 10).entropy == pytest.approx(np.log(3) - 0.01, abs=2e-3)
    np.testing.assert_equal(tuple(js.basin_entropy(0 * NOISE)), (0, np.nan, 48**2, 0))


@pytest.mark.parametrize(
    ("labels", "dimension", "within"),
    [
        (COLUMN < 102, 1, 1e-12),
        (ROW + 0.37 * COLUMN < 150, 1, 0.01),
        (np.hypot(ROW - 120, COLUMN - 115) < 80, 1, 0.01),
        ((ROW // 40 + COLUMN // 40) % 2, 1, 1e-12),
        (NOISE, 2, 0.005),
        (np.arange(100) < 40, 0, 1e-12),
        (np.linalg.norm(np.indices((60, 60, 60)) - 30, axis=0)[:, None] < 20, 2, 0.02),
    ],
)
def test_dimension_of_simple_boundaries(labels, dimension, within):
    assert js.uncertainty_exponent(labels).dimension == pytest.approx(dimension, abs=within)


def test_dimension_of_a_cantor_set_times_a_line():
    gaps = np.pad(cantor_gaps(20_000), 100)
    found = js.uncertainty_exponent(np.broadcast_to(gaps, (60, len(gaps))), [1, 3, 9, 27])
    assert found.dimension == pytest.approx(1 + np.log(2) / np.log(3), abs=0.01)
    slope, covariance = np.polyfit(np.log(found.distances), np.log(found.shares), 1, cov=True)
    assert (found.exponent, found.error) == pytest.approx((slope[0], covariance[0, 0] ** 0.5))


def test_a_stored_sweep_in_small_tiles_agrees_with_its_labels(small_map, monkeypatch):
    labels = {"attractor": small_map.attractor, "outcome": small_map.outcome}
    labels["family"] = small_map.attractors.family[small_map.attractor]
    expected = {
        by: (js.basin_entropy(values, 3), js.uncertainty_exponent(values).shares)
        for by, values in labels.items()
    }
    monkeypatch.setattr(maps, "_POINTS_IN_TILE", 10)
    for by, (entropies, shares) in expected.items():
        assert js.basin_entropy(stored(small_map, 50), 3, by=by) == pytest.approx(entropies)
        np.testing.assert_array_equal(js.uncertainty_exponent(small_map, by=by).shares, shares)


def test_what_is_no_map_is_refused():
    with pytest.raises(ValueError, match="not in order along 'start'"):
        js.basin_entropy(made_up(np.ones(100)))
    with pytest.raises(TypeError, match="array of whole numbers"):
        js.basin_entropy(NOISE / 2)
    with pytest.raises(ValueError, match="no boundary"):
        js.uncertainty_exponent(0 * NOISE)
    with pytest.raises(ValueError, match="by is for the result of sweep"):
        js.basin_entropy(NOISE, by="family")


def test_labels_from_xarray_are_read_as_an_array():
    labels = np.indices((40, 40)).sum(0) // 17
    assert js.basin_entropy(xr.DataArray(labels)) == js.basin_entropy(labels)


def test_the_rate_of_a_scan_is_no_direction_of_a_map(small_map, teacher):
    with pytest.raises(ValueError, match="repeat along 'rate'"):
        js.basin_entropy(js.scan(small_map.starts, teacher, 1, rate=[1, 2]))
