import numpy as np
from matplotlib.figure import Figure

import jaxsing as js
from jaxsing.explore.colours import Colours
from jaxsing.plot.basins import attractor_map


def test_a_solution_keeps_its_colour_when_its_number_changes(small_map, teacher):
    def draw(basins):
        legend = attractor_map(basins, basins.axes, ax := Figure().subplots(), colours.steady)
        pixels = np.asarray(ax.collections[0].get_array()).swapaxes(0, 1)
        shown = np.array([patch.get_facecolor()[:3] for patch in legend])
        assert len(np.unique(shown, axis=0)) == len(basins.attractors)
        np.testing.assert_array_equal(pixels, shown[basins.attractor])
        return pixels

    colours, part = Colours(), js.sweep(small_map.starts[8:, :10], teacher)
    assert (part.attractor != small_map.attractor[8:, :10]).all()
    first, whole, again = draw(part), draw(small_map), draw(part)
    solved = part.outcome == js.Outcome.SOLVED
    np.testing.assert_array_equal(first[solved], whole[8:, :10][solved])
    np.testing.assert_array_equal(first, again)
