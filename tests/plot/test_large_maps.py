import numpy as np
import pytest
from synthetic import made_up, stored

import jaxsing as js
from jaxsing.plot import basins as pictures


@pytest.mark.parametrize("block", [7, 100])
def test_a_large_map_is_sampled_and_its_legend_is_not(small_map, monkeypatch, block):
    whole = small_map.plot()
    monkeypatch.setattr(pictures, "_MOST_PIXELS", 7)
    sampled = stored(small_map, block).plot()
    for panel in range(2):
        expected = whole.axes[panel].collections[0].get_array()[::3, ::4]
        np.testing.assert_array_equal(sampled.axes[panel].collections[0].get_array(), expected)
    few, every = ([t.get_text() for t in f.legends[0].get_texts()] for f in (sampled, whole))
    count = len(small_map.attractors)
    assert few[:count] == every[:count]


def test_marking_a_map_does_not_make_its_starts(monkeypatch):
    monkeypatch.setattr(pictures, "_MOST_PIXELS", 7)
    start, values = js.guo.table_1_start(), np.linspace(-2, 2, 1025)
    basins = made_up(np.ones((1025, 1025)), starts=js.grid(start, w1=values, w2=values))
    figure = basins.plot(marks={"start": start})
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), [start.outer])
    assert "whole" not in vars(basins.starts)
