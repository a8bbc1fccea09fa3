import numpy as np
import pandas as pd
import pytest
from scipy import stats
from synthetic import made_up, stored

import jaxsing as js
from jaxsing.basins.statistics.intervals import share_interval


def test_intervals_are_those_of_scipys_binomial_test(small_map):
    for row in small_map.share_table("attractor", confidence=0.9).itertuples():
        assert row.count == (small_map.attractor == row.attractor).sum()
        expected = stats.binomtest(row.count, small_map.size).proportion_ci(0.9)
        np.testing.assert_allclose([row.low, row.high], expected, rtol=1e-9)


@pytest.mark.parametrize("total", [1, 7, 200])
def test_every_true_share_is_covered(total):
    counts, truth = np.arange(total + 1), np.linspace(0, 1, 501)[:, None]
    low, high = share_interval(counts, total, 1, 0.95)
    coverage = (stats.binom.pmf(counts, total, truth) * ((low <= truth) & (truth <= high))).sum(1)
    assert 0.95 <= coverage.min() < 0.98


def test_starts_with_no_attractor_keep_their_rows():
    basins = made_up([1, 1, 1, 1, 1, 4, 7, 4], attractor=[0, 1, 1, 2, -1, -1, -1, -1])
    assert basins.share_table("family")[["family", "outcome", "count"]].values.tolist() == [
        [0, "SOLVED", 3],
        [1, "SOLVED", 1],
        [-1, "SOLVED", 1],
        [-1, "PLATEAU", 2],
        [-1, "FAILED", 1],
    ]
    assert basins.share_table("attractor")["family"].tolist() == [0, 0, 1, -1, -1, -1]


def test_repeating_the_starts_does_not_narrow_the_interval():
    outcome = np.random.default_rng(0).integers(1, 3, 50)
    once, often = made_up(outcome), made_up(np.tile(outcome, (30, 1)))
    bounds = ["share", "low", "high"]
    np.testing.assert_allclose(often.share_table()[bounds], once.share_table()[bounds])


def test_shares_along_axes_match_a_direct_count_in_any_blocks():
    outcome = np.random.default_rng(0).choice([1, 3, 4], (3, 4, 20), p=[0.8, 0.17, 0.03])
    basins = made_up(outcome, axes={"a": [3, 1, 2], "share": range(4), "start": range(20)})
    table = stored(basins, 7).share_table(along=["share", "a"])
    expected = (outcome[..., None] == [1, 3, 4]).mean(2).swapaxes(0, 1)
    np.testing.assert_array_equal(table["share"], expected.ravel())
    assert (table["high"][table["count"] == 0] > 0.1).sum() == (expected == 0).sum() > 0
    assert table["a"][:9:3].tolist() == [3, 1, 2]
    assert table["share_axis"][::9].tolist() == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(table, basins.share_table(along=["share", "a"]))


def test_many_attractors_are_counted_and_no_deferred_start_is_made():
    attractor = np.random.default_rng(0).permutation(np.arange(1_100_000) % 200_000)
    basins = made_up(np.ones_like(attractor), attractor=attractor)
    np.testing.assert_array_equal(basins.share_table("attractor")["count"], np.bincount(attractor))
    assert "whole" not in vars(basins.starts)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.share_table("basin"), "by must be one of"),
        (lambda b: b.share_table(along="angle"), r"\['w1', 'w2'\], got 'angle'"),
        (lambda b: b.share_table(confidence=95), "between 0 and 1"),
        (lambda b: b.attractor_table("outcome"), "'attractor' or 'family'"),
        (lambda b: b.attractor_table(largest=0), "largest must be at least 1"),
        (lambda b: b.hitting_quantiles(50), "q must be at most 1"),
        (lambda b: b.survival([]), "times must be a number or a list"),
        (lambda b: js.basin_entropy(b, 21), "does not fit"),
        (lambda b: js.uncertainty_exponent(b, [1, 2]), "at least 3"),
        (lambda b: js.uncertainty_exponent(b, [1, 2, 10]), "more than 20 points"),
    ],
)
def test_bad_arguments_are_named(small_map, call, message):
    with pytest.raises(ValueError, match=message):
        call(small_map)
