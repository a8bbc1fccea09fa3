import numpy as np
import pytest
from scipy import stats
from synthetic import made_up, stored

from jaxsing.basins.statistics import selection

Q = [0, 0.07, 0.5, 0.9, 1]


@pytest.mark.parametrize("room", [1, 300, 2**20])
def test_quantiles_are_exact_however_little_is_held_at_once(monkeypatch, room):
    monkeypatch.setattr(selection, "_ROOM", room)
    random = np.random.default_rng(0)
    times = np.exp(random.normal(0, 5, 3001))
    times[:1500] = random.choice([0, 2.5, np.inf], 1500)
    attractor = random.integers(0, 3, len(times))
    basins = made_up(np.ones(len(times)), attractor=attractor, hitting_time=times)
    table = stored(basins, 1000).hitting_quantiles(Q, by="attractor")
    expected = [np.quantile(times[attractor == a], Q, method="inverted_cdf") for a in range(3)]
    np.testing.assert_array_equal(table["time"], np.ravel(expected))


def test_a_quantiles_interval_is_that_of_scipys_quantile_test():
    times = np.random.default_rng(1).exponential(size=100)
    table = made_up(np.ones(100), hitting_time=times).hitting_quantiles([0.07, 0.5, 0.99])
    assert table["time"][0] == np.sort(times)[6]
    for row in table.itertuples():
        low, high = stats.quantile_test(times, p=row.quantile).confidence_interval()
        assert (row.low, row.high) == (low, np.nan_to_num(high, nan=np.inf))


def test_a_stopped_run_may_still_arrive_and_a_trapped_one_never_does():
    times = np.where(np.arange(1000) < 300, np.arange(1000) / 10, np.inf)
    stopped = made_up(np.where(np.isinf(times), 5, 1), hitting_time=times, t_end=50.0)
    trapped = made_up(np.where(np.isinf(times), 3, 1), hitting_time=times, t=50.0)
    columns = ["arrived", "censored", "time", "low", "high"]
    assert stopped.hitting_quantiles(0.5)[columns].values.tolist() == [
        [300, 700, np.inf, 50, np.inf]
    ]
    assert trapped.hitting_quantiles(0.5)[columns].values.tolist() == [[300, 0, *[np.inf] * 3]]
    interval = stats.binomtest(700, 1000).proportion_ci()
    np.testing.assert_allclose(stopped.survival([50, 51])["low"], [interval.low, 0])
    np.testing.assert_allclose(trapped.survival([50, 51])["low"], [interval.low] * 2)


def test_the_survival_curve_counts_every_run(small_map):
    for row in stored(small_map, 100).survival(by="family")[::7].itertuples():
        times = small_map.hitting_time[
            small_map.attractors.family[small_map.attractor] == row.family
        ]
        assert row.share == (times > row.time).mean()
        assert row.low <= row.share <= row.high
    shares = small_map.survival()["share"].to_numpy()
    assert (shares[0], shares[-1]) == (1, np.isinf(small_map.hitting_time).mean())


def test_no_arrival_at_all_still_gives_tables():
    basins = made_up([5] * 20, t_end=3.0)
    assert basins.hitting_quantiles(0.5)[["time", "low"]].values.tolist() == [[np.inf, 3]]
    assert (basins.survival()["share"] == 1).all()
